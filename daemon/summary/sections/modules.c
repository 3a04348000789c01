/* Load Module Summary: time by the module of the leaf. */
#include "daemon/summary/sections/sections.h"

json_t *section_build_modules(struct subject *subject, const struct cutoff *cutoff,
			      uint32_t *n_omitted)
{
	const struct view *view = subject->view;
	g_auto(tally_t) modules = {0};
	json_t *rows = json_array();
	uint64_t listed = 0;

	for (uint32_t i = 0; i < subject->n_samples; i++) {
		const struct sample *sample = &subject->samples[i];
		const struct view_function *leaf = view_function_at(view, sample->leaf);
		/* "[unsampled]" explains a row better than a module with no name does. */
		const char *name = leaf->kind == FUNCTION_MARKER ? leaf->name : leaf->module;

		times_add_sample(&tally_row(&modules, (uintptr_t)name, name)->times, sample);
	}

	uint32_t n_listed = tally_cut(&modules, subject->options->sort, cutoff, subject->whole);

	for (uint32_t i = 0; i < n_listed; i++) {
		json_t *row = json_object();

		put_string(row, "name", modules.rows[i].name);
		subject_put_row(subject, row, &modules.rows[i], &listed);
		json_array_append_new(rows, row);
	}
	*n_omitted = modules.n_rows - n_listed;
	return rows;
}
