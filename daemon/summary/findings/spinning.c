/* spinning: CPU time that goes to a lock's loop instead of to work. */
#include "daemon/summary/findings/phrases.h"

#define MIN_TOTAL_NS (200 * NS_PER_MS)
#define MIN_PERCENT_OF_RUNNING 20.0
#define MIN_PERCENT_OF_A_CPU 5.0
#define ONGOING_NS NS_PER_S

static uint64_t spinning_key(const struct view *view, const struct profile_entry *entry)
{
	return entry->state == STATE_SPINNING ? suspect_program_key(view, entry) : 0;
}

static bool spins_much(const struct inquiry *inquiry, const struct suspect *program)
{
	uint64_t spun = times_total(&program->times);

	if (!inquiry_is_enough(inquiry, spun, MIN_TOTAL_NS) ||
	    percent_of(spun, times_running(&program->thread_times)) < MIN_PERCENT_OF_RUNNING)
		return false;
	return percent_of(spun, program->longest_life) >= MIN_PERCENT_OF_A_CPU ||
	       (program->now->len > 0 && spun >= ONGOING_NS);
}

void find_spinning(struct inquiry *inquiry)
{
	g_autoptr(GPtrArray) programs = suspects_gather(inquiry->view, spinning_key);

	for (guint i = 0; i < programs->len; i++) {
		const struct suspect *program = programs->pdata[i];
		const struct profile_entry *typical = program->heaviest;
		uint64_t spun = times_total(&program->times);

		if (!spins_much(inquiry, program))
			continue;

		const char *text =
			say(inquiry,
			    "%s of %s spun for %s, %.0f%% of %s running time, on %s in %s. That "
			    "uses a CPU and does no work.",
			    say_threads(inquiry, program), say_program(inquiry, program),
			    say_weight(inquiry, spun),
			    percent_of(spun, times_running(&program->thread_times)),
			    program->n_threads == 1 ? "its" : "their",
			    say_lock(inquiry, typical->wait.lock), say_call(inquiry, typical));

		finding_add(inquiry, SEVERITY_WARNING, typical->thread, text,
			    say_report_command(inquiry, typical->thread, program->several_processes,
					       "--state spinning --section paths"));
	}
}
