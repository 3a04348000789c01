/* Native Entry Points: native time, by the function through which script code left for it. */
#include "daemon/summary/runtimes.h"
#include "daemon/summary/sections/sections.h"

static bool is_script(const struct view_function *function)
{
	return function->kind == FUNCTION_JIT || function_is_v8_builtin(function);
}

/* Code without a name in no file, as in "[anon]", may as well be a script's. */
static bool is_native(const struct view_function *function)
{
	return function->kind == FUNCTION_NATIVE && !is_script(function) &&
	       !(function->unnamed && function->module[0] == '[' &&
		 !g_str_equal(function->module, "[vdso]"));
}

/* A fault or an interrupt in script code is no call, so kernel frames alone make no entry. */
static uint32_t find_entry(const struct view *view, uint32_t stack)
{
	uint32_t entry = NO_FUNCTION;

	while (view_function_at(view, stack)->kind == FUNCTION_KERNEL)
		stack = view->calls[stack].caller;
	for (; is_native(view_function_at(view, stack)); stack = view->calls[stack].caller)
		entry = view->calls[stack].function;
	return is_script(view_function_at(view, stack)) ? entry : NO_FUNCTION;
}

static void append_row(const struct subject *subject, json_t *rows, json_t *row,
		       const struct times *times, const struct times *all)
{
	uint64_t weight = times_total(times);

	put_integer(row, "total_ns", view_weight_ns(subject->view, weight));
	put_integer(row, "total_samples", times->samples);
	json_object_set_new_nocheck(row, "total_percent",
				    json_real(percent_of(weight, times_total(subject->whole))));
	json_object_set_new_nocheck(row, "percent",
				    json_real(percent_of(weight, times_total(all))));
	json_array_append_new(rows, row);
}

json_t *section_build_entries(struct subject *subject, const struct cutoff *cutoff,
			      uint32_t *n_omitted)
{
	const struct view *view = subject->view;
	g_auto(tally_t) entries = {0};
	json_t *rows = json_array();

	for (uint32_t i = 0; i < subject->n_samples; i++) {
		const struct sample *sample = &subject->samples[i];
		uint32_t entry = find_entry(view, sample->leaf);

		if (entry != NO_FUNCTION)
			times_add_sample(
				&tally_row(&entries, entry, view->functions[entry].name)->times,
				sample);
	}

	struct times all = tally_sum(&entries, 0);
	uint32_t n_listed = tally_cut(&entries, SORT_TIME, cutoff, subject->whole);

	if (entries.n_rows > 0)
		append_row(subject, rows,
			   json_pack("{ss ss ss}", "kind", "total", "name", "TOTAL", "module", ""),
			   &all, &all);
	for (uint32_t i = 0; i < n_listed; i++) {
		json_t *row = json_pack("{ss}", "kind", "entry");

		view_put_function(view, row, entries.rows[i].key);
		append_row(subject, rows, row, &entries.rows[i].times, &all);
	}
	*n_omitted = entries.n_rows - n_listed;
	return rows;
}
