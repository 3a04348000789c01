/* Function Indexes: every function that another section shows, in alphabetical order. */
#include "daemon/summary/sections/sections.h"

#include <string.h>

static int compare_alphabetically(const void *left, const void *right, void *context)
{
	const struct view_function *functions = context;
	const char *a = functions[*(const uint32_t *)left].name;
	const char *b = functions[*(const uint32_t *)right].name;

	return g_ascii_strcasecmp(a + strspn(a, "_"), b + strspn(b, "_"));
}

json_t *section_build_index(struct subject *subject, const struct cutoff *cutoff G_GNUC_UNUSED,
			    uint32_t *n_omitted)
{
	const struct ranking *ranking = subject_ranking(subject);
	g_autoptr(GArray) shown = g_array_new(false, false, sizeof(uint32_t));
	json_t *rows = json_array();

	for (uint32_t i = 0; i < ranking->rows->len; i++) {
		if (ranking_at(ranking, i)->index_json)
			g_array_append_val(shown, ranking_at(ranking, i)->function);
	}
	/* On its own, the section lists them all. */
	if (shown->len == 0) {
		for (uint32_t i = 0; i < ranking->rows->len; i++)
			g_array_append_val(shown, ranking_at(ranking, i)->function);
	}
	g_array_sort_with_data(shown, compare_alphabetically, subject->view->functions);
	for (uint32_t i = 0; i < shown->len; i++) {
		json_t *row = json_object();

		subject_put_function(subject, row, g_array_index(shown, uint32_t, i));
		json_array_append_new(rows, row);
	}
	*n_omitted = 0;
	return rows;
}
