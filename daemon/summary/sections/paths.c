/* Hot Call Paths: each distinct stack of functions, leaf first. */
#include "daemon/summary/sections/sections.h"

static void put_frames(struct subject *subject, json_t *row, uint32_t stack)
{
	const struct view *view = subject->view;
	struct ranking *ranking = subject_ranking(subject);
	json_t *indexes = json_array();
	json_auto_t *names = json_array();
	json_auto_t *inlined = json_array();

	do {
		uint32_t function = view->calls[stack].function;

		if (view_frame_at(view, stack)->inlined)
			json_array_append_new(inlined, json_integer(json_array_size(names)));
		json_array_append(names, view_name_json(view, function));
		json_array_append(indexes, ranking_show(ranking, function));
		stack = view->calls[stack].caller;
	} while (stack != STACK_EMPTY);
	if (!view->abridged)
		json_object_set_nocheck(row, "frames", names);
	json_object_set_new_nocheck(row, "indexes", indexes);
	if (json_array_size(inlined) > 0)
		json_object_set_nocheck(row, "inlined", inlined);
}

json_t *section_build_paths(struct subject *subject, const struct cutoff *cutoff,
			    uint32_t *n_omitted)
{
	struct tally *paths = subject_paths(subject);
	uint32_t n_listed = tally_cut(paths, subject->options->sort, cutoff, subject->whole);
	json_t *rows = json_array();

	for (uint32_t i = 0; i < n_listed; i++) {
		const struct tally_row *path = &paths->rows[i];
		json_t *row = json_object();

		put_frames(subject, row, path->heaviest->leaf);
		view_put_wait(subject->view, row, path->heaviest_blocked);
		view_put_times(subject->view, row, &path->times);
		put_shares(row, &path->times, subject->whole);
		json_array_append_new(rows, row);
	}
	*n_omitted = paths->n_rows - n_listed;
	return rows;
}
