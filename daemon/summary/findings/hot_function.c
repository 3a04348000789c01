/* hot-function: a busy program that spends most of its CPU time in one function. */
#include "daemon/summary/findings/phrases.h"
#include "daemon/summary/runtimes.h"

#define MIN_TOTAL_NS (250 * NS_PER_MS)
#define MIN_PERCENT_OF_RUNNING 50.0
#define MIN_PERCENT_OF_A_CPU 10.0

static uint64_t program_key(const struct view *view, const struct profile_entry *entry)
{
	return thread_state_is_on_cpu(entry->state) ? suspect_program_key(view, entry) : 0;
}

static uint64_t function_key(const struct view *view, const struct profile_entry *entry)
{
	if (entry->state != STATE_RUNNING ||
	    function_is_unnamed_jit(view_function_at(view, entry->stack)) ||
	    view_function_at(view, entry->stack)->kind == FUNCTION_MARKER)
		return 0;
	return hash_mix(suspect_program_key(view, entry)) + view->calls[entry->stack].function;
}

static void report_function(struct inquiry *inquiry, const struct suspect *function,
			    const struct suspect *program)
{
	const struct view *view = inquiry->view;
	const struct profile_entry *typical = function->heaviest;
	uint64_t self = times_total(&function->times);
	const char *text = say(inquiry, "%.0f%% of the %s of %s is in the function %s itself (%s).",
			       percent_of(self, times_total(&program->times)), say_measure(inquiry),
			       say_program(inquiry, program),
			       say_name(inquiry, view_function_at(view, typical->stack)->name),
			       say_weight(inquiry, self));

	finding_add(inquiry, SEVERITY_INFO, typical->thread, text,
		    say_report_command(inquiry, typical->thread, function->several_processes,
				       inquiry->origin->many_hosts
					       ? "--state running --section paths"
					       : "--state running --section details,paths"));
}

static bool is_hot(uint64_t self, const struct suspect *program)
{
	return percent_of(self, times_total(&program->times)) > MIN_PERCENT_OF_RUNNING &&
	       percent_of(self, program->longest_life) >= MIN_PERCENT_OF_A_CPU;
}

/* Most profiles are flat. This shows it without a heap for each of their thousands of functions. */
static bool any_could_be_hot(const struct view *view, const GPtrArray *programs)
{
	uint32_t n_entries;
	const struct profile_entry *entries = profile_entries(view->profile, &n_entries);
	g_autofree uint64_t *selves = g_new0(uint64_t, view->n_functions);
	uint64_t most = 0;

	for (uint32_t i = 0; i < n_entries; i++) {
		if (entries[i].state != STATE_RUNNING)
			continue;

		uint64_t *self = &selves[view->calls[entries[i].stack].function];

		*self += view_weight(view, &entries[i]);
		most = MAX(most, *self);
	}
	for (guint i = 0; i < programs->len; i++) {
		if (is_hot(most, programs->pdata[i]))
			return true;
	}
	return false;
}

void find_hot_function(struct inquiry *inquiry)
{
	g_autoptr(GPtrArray) programs = suspects_gather(inquiry->view, program_key);

	if (!any_could_be_hot(inquiry->view, programs))
		return;

	g_autoptr(GPtrArray) functions = suspects_gather(inquiry->view, function_key);
	g_autoptr(GHashTable) by_key = g_hash_table_new(NULL, NULL);

	for (guint i = 0; i < programs->len; i++)
		g_hash_table_insert(by_key, (void *)((struct suspect *)programs->pdata[i])->key,
				    programs->pdata[i]);
	for (guint i = 0; i < functions->len; i++) {
		const struct suspect *function = functions->pdata[i];
		const struct suspect *program = g_hash_table_lookup(
			by_key, (void *)suspect_program_key(inquiry->view, function->heaviest));
		uint64_t self = times_total(&function->times);

		if (inquiry_is_enough(inquiry, self, MIN_TOTAL_NS) && is_hot(self, program))
			report_function(inquiry, function, program);
	}
}
