/* cpu-starvation: threads that want a CPU and do not get one. */
#include "daemon/profile/spelling.h"
#include "daemon/summary/findings/phrases.h"

#define MIN_RUNNABLE_NS (500 * NS_PER_MS)
#define MIN_THROTTLED_NS (200 * NS_PER_MS)
#define MIN_PERCENT_OF_LIFE 10.0

/* Shares of the time that they wanted a CPU. */
#define THROTTLED_PERCENT 10.0
#define STARVED_PERCENT 45.0
#define SATURATED_PERCENT 70.0

/* The share of all CPUs at which a selection is what fills the host. */
#define FILLS_HOST_PERCENT 75.0

static uint64_t throttled_key(const struct view *view, const struct profile_entry *entry)
{
	return entry->wait.flags & WAIT_THROTTLED ? suspect_program_key(view, entry) : 0;
}

static uint64_t runnable_key(const struct view *view, const struct profile_entry *entry)
{
	return entry->state == STATE_RUNNABLE ? suspect_program_key(view, entry) : 0;
}

static double percent_of_demand(const struct suspect *program)
{
	uint64_t denied = times_total(&program->times);

	return percent_of(denied, MAX(times_busy(&program->thread_times), denied));
}

static bool is_lasting(const struct inquiry *inquiry, const struct suspect *program, uint64_t ns)
{
	uint64_t denied = times_total(&program->times);

	return inquiry_is_enough(inquiry, denied, ns) &&
	       percent_of(denied, program->longest_life) >= MIN_PERCENT_OF_LIFE;
}

static bool selection_fills_host(const struct inquiry *inquiry, const struct suspect *program)
{
	const struct view *view = inquiry->view;
	uint64_t running = 0;
	uint32_t n_threads;

	profile_threads(view->profile, &n_threads);
	for (uint32_t i = 0; i < n_threads; i++)
		running += times_running(&view->roster.threads[i].times);
	return percent_of(running, program->longest_life *
					   profile_get_info(inquiry->view->profile)->n_cpus) >=
	       FILLS_HOST_PERCENT;
}

static const char *say_denial(struct inquiry *inquiry, const struct suspect *program,
			      const char *how)
{
	return say(inquiry, "%s of %s %s for %s, %.0f%% of the time that %s wanted to run",
		   say_threads(inquiry, program), say_program(inquiry, program), how,
		   say_weight(inquiry, times_total(&program->times)), percent_of_demand(program),
		   program->n_threads == 1 ? "it" : "they");
}

static void report_throttled(struct inquiry *inquiry, const struct suspect *program)
{
	uint32_t thread = program->heaviest->thread;
	const char *cgroup = view_process_of(inquiry->view, thread)->cgroup;
	const char *text = say(
		inquiry,
		"%s. The CPU quota of %s, or of one above it, is used up: raise cpu.max or do "
		"less.",
		say_denial(inquiry, program,
			   program->n_threads == 1 ? "was throttled" : "were throttled"),
		cgroup ? say(inquiry, "the cgroup %s", say_name(inquiry, cgroup)) : "its cgroup");

	finding_add(inquiry, SEVERITY_WARNING, thread, text,
		    say_report_command(inquiry, thread, program->several_processes,
				       "--state running --section functions"));
}

static const char *say_cause(struct inquiry *inquiry, bool saturated)
{
	unsigned int n_cpus = profile_get_info(inquiry->view->profile)->n_cpus;

	if (saturated)
		return say(inquiry, "The threads in this report fill the host's %s",
			   say_count(inquiry, n_cpus, "CPU", "CPUs"));
	/* A file does not say how many CPUs there were. */
	return say(inquiry, "%s has the CPUs, or an affinity mask or quota keeps it off them",
		   n_cpus ? "Other work" : "This or other work");
}

static void report_runnable(struct inquiry *inquiry, const struct suspect *program, bool saturated)
{
	uint32_t thread = program->heaviest->thread;
	const char *cause = say_cause(inquiry, saturated);
	const char *text =
		say(inquiry, "%s. %s.", say_denial(inquiry, program, "waited for a CPU"), cause);
	bool elsewhere = !saturated && view_process_of(inquiry->view, thread)->pid;

	if (inquiry->origin->many_hosts) {
		g_autofree char *who = spell_selection(inquiry->origin->selection);

		finding_add(
			inquiry, SEVERITY_WARNING, thread, text,
			say(inquiry, "profctl ps%s%s --sort runnable", who, say_period(inquiry)));
		return;
	}
	finding_add(inquiry, SEVERITY_WARNING, thread, text,
		    elsewhere
			    ? say(inquiry,
				  "profctl report --all%s --group-by comm --sort running --brief",
				  say_period(inquiry))
			    : say_report_command(inquiry, thread, true,
						 "--group-by thread-name --sort running --brief"));
}

/* CPUs are short for the whole host, so the worst case speaks for the rest. */
static void find_runnable(struct inquiry *inquiry, GHashTable *throttled)
{
	g_autoptr(GPtrArray) programs = suspects_gather(inquiry->view, runnable_key);

	for (guint i = 0; i < programs->len; i++) {
		const struct suspect *program = programs->pdata[i];

		if (!is_lasting(inquiry, program, MIN_RUNNABLE_NS) ||
		    g_hash_table_contains(throttled, (void *)program->key))
			continue;

		bool saturated = selection_fills_host(inquiry, program);

		if (percent_of_demand(program) >=
		    (saturated ? SATURATED_PERCENT : STARVED_PERCENT)) {
			report_runnable(inquiry, program, saturated);
			return;
		}
	}
}

void find_cpu_starvation(struct inquiry *inquiry)
{
	const struct selection *selection = inquiry->origin->selection;
	struct selection saved = {
		.states = profile_get_info(inquiry->view->profile)->exported_states};

	/* Without its running time, any thread would seem to get none. */
	if ((selection && !selection_matches_state(selection, STATE_RUNNING)) ||
	    !selection_matches_state(&saved, STATE_RUNNING))
		return;

	g_autoptr(GPtrArray) programs = suspects_gather(inquiry->view, throttled_key);
	g_autoptr(GHashTable) throttled = g_hash_table_new(NULL, NULL);

	for (guint i = 0; i < programs->len; i++) {
		const struct suspect *program = programs->pdata[i];

		if (is_lasting(inquiry, program, MIN_THROTTLED_NS) &&
		    percent_of_demand(program) >= THROTTLED_PERCENT) {
			report_throttled(inquiry, program);
			g_hash_table_add(throttled, (void *)program->key);
		}
	}
	find_runnable(inquiry, throttled);
}
