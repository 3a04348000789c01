/*
 * Call Graph. A sample counts once for each function in it: its caller is that of the outermost
 * occurrence, and its callee that of the innermost. So a function's callers sum to its inclusive
 * time, and so do its callees with its self time.
 */
#include "daemon/summary/sections/sections.h"

/* The callers, and the callees, that a function keeps whatever the cutoff. */
#define MIN_EDGES 2

struct node {
	struct tally callers;
	struct tally callees;
	uint32_t last_path; /* the last that it occurred in */
	uint32_t caller;    /* in that path, the outermost so far */
};

struct graph {
	struct ranking *ranking;
	const struct cutoff *cutoff;
	const struct times *whole;
	struct node *nodes; /* for the functions listed, in the ranking's order */
	uint32_t n_nodes;
	struct node **in_path; /* room for each node once */
};

static inline void add_edge(const struct graph *graph, struct tally *edges, uint32_t function,
			    const struct tally_row *path)
{
	const char *name = graph->ranking->view->functions[function].name;

	times_add(&tally_row(edges, function, name)->times, &path->times);
}

static void add_path(const struct graph *graph, const struct tally_row *path, uint32_t number)
{
	const struct view *view = graph->ranking->view;
	uint32_t stack = path->heaviest->leaf, callee = NO_FUNCTION, n_in_path = 0;

	do {
		struct view_call call = view->calls[stack];
		uint32_t position = graph->ranking->indexes[call.function] - 1;

		if (position < graph->n_nodes) {
			struct node *node = &graph->nodes[position];

			if (node->last_path != number) {
				node->last_path = number;
				graph->in_path[n_in_path++] = node;
				if (callee != NO_FUNCTION)
					add_edge(graph, &node->callees, callee, path);
			}
			node->caller = call.caller == STACK_EMPTY
					       ? view->root
					       : view->calls[call.caller].function;
		}
		callee = call.function;
		stack = call.caller;
	} while (stack != STACK_EMPTY);

	add_edge(graph, &graph->nodes[0].callees, callee, path);
	for (uint32_t i = 0; i < n_in_path; i++)
		add_edge(graph, &graph->in_path[i]->callers, graph->in_path[i]->caller, path);
}

static json_t *describe_function(const struct graph *graph, uint32_t function)
{
	const struct view *view = graph->ranking->view;
	json_t *row = json_object();

	json_object_set_nocheck(row, "index", ranking_show(graph->ranking, function));
	if (!view->abridged)
		view_put_function(view, row, function);
	return row;
}

static void append_edge(const struct view *view, json_t *list, json_t *edge,
			const struct times *times, const struct times *total)
{
	if (!view->abridged) {
		put_integer(edge, "ns", view_weight_ns(view, times_total(times)));
		put_integer(edge, "samples", times->samples);
	}
	put_percent(edge, "percent", times_total(times), times_total(total));
	json_array_append_new(list, edge);
}

/* Edges below the cutoff become one, so that they still sum to the function's @total. */
static json_t *list_edges(const struct graph *graph, struct tally *edges, const struct times *total)
{
	const struct view *view = graph->ranking->view;
	struct cutoff cutoff = {graph->cutoff ? graph->cutoff->percent : 0, 100, MIN_EDGES};
	uint32_t n_listed =
		tally_cut(edges, SORT_TIME, graph->cutoff ? &cutoff : NULL, graph->whole);
	json_t *list = json_array();

	/* A name takes no more room than "1 more" does. */
	n_listed += n_listed + 1 == edges->n_rows;
	for (uint32_t i = 0; i < n_listed; i++)
		append_edge(view, list, describe_function(graph, edges->rows[i].key),
			    &edges->rows[i].times, total);
	if (n_listed < edges->n_rows) {
		struct times rest = tally_sum(edges, n_listed);
		json_t *edge = json_object();

		put_string(edge, "name", "[other]");
		put_integer(edge, "n_functions", edges->n_rows - n_listed);
		append_edge(view, list, edge, &rest, total);
	}
	return list;
}

static json_t *describe_node(const struct graph *graph, uint32_t position)
{
	const struct view *view = graph->ranking->view;
	const struct ranked_function *function = ranking_at(graph->ranking, position);
	const struct times *total = &function->total;
	struct node *node = &graph->nodes[position];
	json_t *row = describe_function(graph, function->function);

	if (!view->abridged) {
		put_integer(row, "total_ns", view_weight_ns(view, times_total(total)));
		put_integer(row, "self_ns", view_weight_ns(view, function->self_weight));
		put_integer(row, "samples", total->samples);
		put_integer(row, "self_samples", function->self_samples);
	}
	put_shares(row, total, graph->whole);
	put_percent(row, "self_percent", function->self_weight, times_total(total));
	json_object_set_new_nocheck(row, "callers", list_edges(graph, &node->callers, total));
	json_object_set_new_nocheck(row, "callees", list_edges(graph, &node->callees, total));
	return row;
}

json_t *section_build_graph(struct subject *subject, const struct cutoff *cutoff,
			    uint32_t *n_omitted)
{
	const struct tally *paths = subject_paths(subject);
	struct ranking *ranking = subject_ranking(subject);
	uint32_t n_nodes = ranking_cut(ranking, cutoff, subject->whole);
	g_autofree struct node *nodes = g_new0(struct node, n_nodes);
	g_autofree struct node **in_path = g_new(struct node *, n_nodes);
	struct graph graph = {ranking, cutoff, subject->whole, nodes, n_nodes, in_path};
	json_t *rows = json_array();

	for (uint32_t i = 0; n_nodes > 0 && i < paths->n_rows; i++)
		add_path(&graph, &paths->rows[i], i + 1);
	for (uint32_t i = 0; i < n_nodes; i++) {
		json_array_append_new(rows, describe_node(&graph, i));
		tally_clear(&nodes[i].callers);
		tally_clear(&nodes[i].callees);
	}
	*n_omitted = ranking->rows->len - n_nodes;
	return rows;
}
