#include "daemon/summary/unnamed.h"

#define MIN_PERCENT_OF_RUNNING 5.0
#define MIN_PERCENT_OF_BLOCKED 20.0
#define IDLE_PERCENT 1.0

/*
 * The stack whose missing name hides where @sample was, or STACK_EMPTY. Names further out matter
 * less: under a stripped libc every stack has two without one.
 */
static uint32_t find_unnamed(const struct view *view, const struct sample *sample)
{
	if (view_function_at(view, sample->leaf)->unnamed)
		return sample->leaf;

	uint32_t caller = view_find_call_site(view, sample->leaf).caller;

	return view_function_at(view, caller)->unnamed ? caller : STACK_EMPTY;
}

void unnamed_survey_add(struct unnamed_survey *survey, const struct view *view,
			const struct group *group)
{
	times_add(&survey->whole, &group->times);
	for (uint32_t i = 0; i < group->n_entries; i++) {
		struct sample sample = view_sample(view, group->entries[i]);
		uint32_t stack = find_unnamed(view, &sample);

		if (stack == STACK_EMPTY)
			continue;

		const struct profile_module *module = view_module_at(view, stack);

		times_add_sample(
			&tally_row(&survey->modules, (uintptr_t)module, module->name)->times,
			&sample);
	}
}

json_t *unnamed_survey_finish(struct unnamed_survey *survey)
{
	uint32_t n_modules = tally_cut(&survey->modules, SORT_RUNNING, NULL, &survey->whole);
	/* Where there is work to explain, it does not matter what the idle threads are called. */
	bool idle = percent_of(times_running(&survey->whole), times_total(&survey->whole)) <
		    IDLE_PERCENT;
	json_t *list = json_array();

	for (uint32_t i = 0; i < n_modules; i++) {
		const struct tally_row *row = &survey->modules.rows[i];
		const struct profile_module *module = (const void *)row->key;
		double running =
			percent_of(times_running(&row->times), times_running(&survey->whole));
		double blocked =
			percent_of(times_blocked(&row->times), times_blocked(&survey->whole));

		if (running >= MIN_PERCENT_OF_RUNNING ||
		    (idle && blocked >= MIN_PERCENT_OF_BLOCKED))
			json_array_append_new(
				list, json_pack("{ss ss* ss* ss* sf sf}", "name", module->name,
						"path", module->path, "build_id", module->build_id,
						"problem", module->problem, "percent_of_running",
						running, "percent_of_blocked", blocked));
	}
	tally_clear(&survey->modules);
	return list;
}
