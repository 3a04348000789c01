/* Function Summary: time by the function of the leaf. */
#include "daemon/summary/sections/sections.h"

json_t *section_build_functions(struct subject *subject, const struct cutoff *cutoff,
				uint32_t *n_omitted)
{
	const struct view *view = subject->view;
	g_auto(tally_t) functions = {0};
	json_t *rows = json_array();
	uint64_t listed = 0;

	for (uint32_t i = 0; i < subject->n_samples; i++) {
		const struct sample *sample = &subject->samples[i];

		tally_add(&functions, view->calls[sample->leaf].function, view, sample);
	}

	uint32_t n_listed = tally_cut(&functions, subject->options->sort, cutoff, subject->whole);

	for (uint32_t i = 0; i < n_listed; i++) {
		const struct tally_row *function = &functions.rows[i];
		json_t *row = json_object();

		subject_put_function(subject, row, function->key);
		put_string(row, "file", view->functions[function->key].file);
		if (view_frame_at(view, function->heaviest->leaf)->inlined)
			json_object_set_new_nocheck(row, "inlined", json_true());
		view_put_wait(view, row, function->heaviest_blocked);
		subject_put_row(subject, row, function, &listed);
		json_array_append_new(rows, row);
	}
	*n_omitted = functions.n_rows - n_listed;
	return rows;
}
