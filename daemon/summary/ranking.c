#include "daemon/summary/ranking.h"

#include <string.h>

void ranking_init(struct ranking *ranking, const struct view *view)
{
	*ranking = (struct ranking){
		.view = view,
		.rows = g_array_new(false, false, sizeof(struct ranked_function)),
		.indexes = g_new0(uint32_t, view->n_functions),
		.last_path = g_new0(uint32_t, view->n_functions),
	};
}

static void ranking_empty(struct ranking *ranking)
{
	for (uint32_t i = 0; i < ranking->rows->len; i++) {
		const struct ranked_function *row = ranking_at(ranking, i);

		ranking->indexes[row->function] = 0;
		ranking->last_path[row->function] = 0;
		json_decref(row->index_json);
	}
	g_array_set_size(ranking->rows, 0);
}

void ranking_clear(struct ranking *ranking)
{
	ranking_empty(ranking);
	g_array_unref(ranking->rows);
	g_free(ranking->indexes);
	g_free(ranking->last_path);
}

static inline struct ranked_function *ranking_row(struct ranking *ranking, uint32_t function)
{
	if (!ranking->indexes[function]) {
		g_array_append_vals(ranking->rows, &(struct ranked_function){function}, 1);
		ranking->indexes[function] = ranking->rows->len;
	}
	return ranking_at(ranking, ranking->indexes[function] - 1);
}

static void ranking_add_path(struct ranking *ranking, const struct tally_row *path, uint32_t number)
{
	const struct view_call *calls = ranking->view->calls;
	uint32_t stack = path->heaviest->leaf;
	struct ranked_function *leaf = ranking_row(ranking, calls[stack].function);

	leaf->self_weight += times_total(&path->times);
	leaf->self_samples += path->times.samples;
	do {
		uint32_t function = calls[stack].function;

		if (ranking->last_path[function] != number)
			times_add(&ranking_row(ranking, function)->total, &path->times);
		ranking->last_path[function] = number;
		stack = calls[stack].caller;
	} while (stack != STACK_EMPTY);
}

static int compare_ranked(const void *left, const void *right, void *context)
{
	const struct ranked_function *a = left, *b = right;
	const struct view_function *functions = context;
	int order = compare_descending(times_total(&a->total), times_total(&b->total));

	if (!order)
		order = strcmp(functions[a->function].name, functions[b->function].name);
	return order ? order : strcmp(functions[a->function].module, functions[b->function].module);
}

void ranking_fill(struct ranking *ranking, const struct tally *paths)
{
	ranking_empty(ranking);
	ranking_row(ranking, ranking->view->root)->total = tally_sum(paths, 0);
	for (uint32_t i = 0; i < paths->n_rows; i++)
		ranking_add_path(ranking, &paths->rows[i], i + 1);
	g_qsort_with_data(ranking_at(ranking, 1), ranking->rows->len - 1,
			  sizeof(struct ranked_function), compare_ranked, ranking->view->functions);
	for (uint32_t i = 0; i < ranking->rows->len; i++)
		ranking->indexes[ranking_at(ranking, i)->function] = i + 1;
}

uint32_t ranking_cut(const struct ranking *ranking, const struct cutoff *cutoff,
		     const struct times *whole)
{
	uint64_t listed = 0;
	uint32_t n_listed = 0;

	for (; n_listed < ranking->rows->len; n_listed++) {
		const struct ranked_function *next = ranking_at(ranking, n_listed);

		if (cutoff_stops(cutoff, n_listed, listed, times_total(&next->total),
				 times_total(whole)))
			break;
		listed += next->self_weight;
	}
	return n_listed;
}

json_t *ranking_show(struct ranking *ranking, uint32_t function)
{
	struct ranked_function *row = ranking_at(ranking, ranking->indexes[function] - 1);

	if (!row->index_json)
		row->index_json = json_integer(ranking->indexes[function]);
	return row->index_json;
}
