/* Flat Profile and Top Functions: the self and total time of each function. */
#include "daemon/summary/sections/sections.h"

#include <string.h>

#define TOP_ROWS 10

static struct self_and_total measure(const struct ranked_function *function)
{
	return (struct self_and_total){function->self_weight, function->self_samples,
				       times_total(&function->total), function->total.samples};
}

static json_t *describe_function(const struct subject *subject,
				 const struct ranked_function *function)
{
	struct self_and_total figures = measure(function);
	json_t *row = json_object();

	view_put_function(subject->view, row, function->function);
	subject_put_self_and_total(subject, row, &figures);
	return row;
}

/* Without *ROOT*, by total time. */
static GPtrArray *list_functions(struct subject *subject)
{
	const struct ranking *ranking = subject_ranking(subject);
	GPtrArray *functions = g_ptr_array_sized_new(ranking->rows->len);

	for (uint32_t i = 1; i < ranking->rows->len; i++)
		g_ptr_array_add(functions, ranking_at(ranking, i));
	return functions;
}

/* GLib's sort is stable, so ties stay in order of total time. */
static int compare_by_self(const void *left, const void *right)
{
	const struct ranked_function *const *a = left, *const *b = right;

	return compare_descending((*a)->self_weight, (*b)->self_weight);
}

static int compare_by_name(const void *left, const void *right, void *context)
{
	const struct ranked_function *const *a = left, *const *b = right;
	const struct view_function *functions = context;

	return strcmp(functions[(*a)->function].name, functions[(*b)->function].name);
}

json_t *section_build_flat(struct subject *subject, const struct cutoff *cutoff,
			   uint32_t *n_omitted)
{
	g_autoptr(GPtrArray) functions = list_functions(subject);
	g_autoptr(GPtrArray) shown = g_ptr_array_new();
	json_t *rows = json_array();
	uint64_t listed = 0;

	g_ptr_array_sort(functions, compare_by_self);
	/* It is the total that has to pass the cutoff, or no mere caller would be listed. */
	for (guint i = 0; i < functions->len; i++) {
		struct ranked_function *function = functions->pdata[i];

		if (cutoff_stops(cutoff, shown->len, listed, times_total(&function->total),
				 times_total(subject->whole)))
			continue;
		listed += function->self_weight;
		g_ptr_array_add(shown, function);
	}
	if (subject->options->sort == SORT_NAME)
		g_ptr_array_sort_with_data(shown, compare_by_name, subject->view->functions);
	for (guint i = 0; i < shown->len; i++)
		json_array_append_new(rows, describe_function(subject, shown->pdata[i]));
	*n_omitted = functions->len - shown->len;
	return rows;
}

static void append_top(const struct subject *subject, json_t *rows, const char *kind,
		       const struct ranked_function *function)
{
	json_t *row = describe_function(subject, function);

	put_string(row, "kind", kind);
	json_array_append_new(rows, row);
}

json_t *section_build_top(struct subject *subject, const struct cutoff *cutoff G_GNUC_UNUSED,
			  uint32_t *n_omitted)
{
	g_autoptr(GPtrArray) by_total = list_functions(subject);
	g_autoptr(GPtrArray) by_self = list_functions(subject);
	guint count = MIN(by_total->len, TOP_ROWS);
	json_t *rows = json_array();

	g_ptr_array_sort(by_self, compare_by_self);
	for (guint i = 0; i < count; i++) {
		const struct ranked_function *function = by_self->pdata[i];

		if (function->self_weight)
			append_top(subject, rows, "exclusive", function);
	}
	for (guint i = 0; i < count; i++)
		append_top(subject, rows, "inclusive", by_total->pdata[i]);
	*n_omitted = 0;
	return rows;
}
