/*
 * Top-Down and Bottom-Up Trees. A node's self time is that of the stacks that end in it, in the
 * direction of the tree, so its total is its self time plus its children's totals.
 *
 * A tree is listed depth first as rows with a "depth": a stack can be deeper than a JSON parser
 * nests. Only the nodes that are listed get their children worked out.
 */
#include "daemon/profile/order.h"
#include "daemon/summary/sections/sections.h"

#include <stdlib.h>
#include <string.h>

#define NO_CALL UINT32_MAX
/* A row takes about 1 KiB, and a bottom-up tree can have one for each frame of each stack. */
#define MAX_BRANCH_ROWS 100000

struct node {
	uint32_t function;
	uint32_t depth;
	struct self_and_total figures;
	uint32_t first; /* top-down, its first child; bottom-up, the first of its walks */
	uint32_t count; /* bottom-up: of its walks */
};

/* Appends the children of @node to @nodes, in any order. */
typedef void node_expander(void *tree, const struct node *node, GArray *nodes);

static int compare_nodes(const void *left, const void *right, void *context)
{
	const struct node *a = left, *b = right;
	const struct view_function *functions = context;
	int order = compare_descending(a->figures.total_weight, b->figures.total_weight);

	if (!order)
		order = strcmp(functions[a->function].name, functions[b->function].name);
	return order ? order : strcmp(functions[a->function].module, functions[b->function].module);
}

/* How many of the sorted @children are listed. Below the first level only the percentage counts. */
static guint count_listed(const struct subject *subject, const struct cutoff *cutoff,
			  const GArray *children, bool first_level)
{
	struct cutoff below = {cutoff ? cutoff->percent : 0, 100, 0};
	uint64_t listed = 0;
	guint count = 0;

	for (; count < children->len; count++) {
		uint64_t next = g_array_index(children, struct node, count).figures.total_weight;

		if (cutoff && cutoff_stops(first_level ? cutoff : &below, count, listed, next,
					   times_total(subject->whole)))
			break;
		listed += next;
	}
	return count;
}

static json_t *describe_node(const struct subject *subject, const struct node *node)
{
	json_t *row = json_object();

	put_integer(row, "depth", node->depth - 1);
	view_put_function(subject->view, row, node->function);
	subject_put_self_and_total(subject, row, &node->figures);
	return row;
}

/* @root has depth 0, and is not listed. */
static json_t *list_tree(const struct subject *subject, const struct cutoff *cutoff,
			 node_expander *expand, void *tree, struct node root, uint32_t *n_omitted)
{
	g_autoptr(GArray) pending = g_array_new(false, false, sizeof(struct node));
	g_autoptr(GArray) children = g_array_new(false, false, sizeof(struct node));
	json_t *rows = json_array();

	*n_omitted = 0;
	g_array_append_val(pending, root);
	while (pending->len > 0) {
		struct node node = g_array_index(pending, struct node, pending->len - 1);

		g_array_set_size(pending, pending->len - 1);
		if (node.depth > 0)
			json_array_append_new(rows, describe_node(subject, &node));
		g_array_set_size(children, 0);
		expand(tree, &node, children);
		g_array_sort_with_data(children, compare_nodes, subject->view->functions);

		guint count = count_listed(subject, cutoff, children, node.depth == 0);

		if (json_array_size(rows) >= MAX_BRANCH_ROWS)
			count = 0;
		*n_omitted += children->len - count;
		while (count-- > 0) {
			struct node *child = &g_array_index(children, struct node, count);

			child->depth = node.depth + 1;
			g_array_append_vals(pending, child, 1);
		}
	}
	return rows;
}

static void add_path(struct self_and_total *figures, const struct tally_row *path, bool ends_here)
{
	figures->total_weight += times_total(&path->times);
	figures->total_samples += path->times.samples;
	if (ends_here) {
		figures->self_weight += times_total(&path->times);
		figures->self_samples += path->times.samples;
	}
}

/* Top-down: stacks share their callers, so the whole tree is no larger than the profile. */

struct call {
	struct node node;
	uint64_t path_hash;
	uint32_t parent;
	uint32_t sibling;
};

struct call_tree {
	GArray *calls; /* the root first */
	struct row_index positions;
};

struct call_search {
	const GArray *calls;
	uint64_t path_hash;
};

static struct call *call_at(const GArray *calls, uint32_t position)
{
	return &g_array_index(calls, struct call, position);
}

static bool call_has_hash(const void *wanted, uint32_t position)
{
	const struct call_search *search = wanted;

	return call_at(search->calls, position)->path_hash == search->path_hash;
}

/* The position of @stack's call, which is added with any callers that it lacks. */
static uint32_t intern_call(struct call_tree *tree, const struct view *view, uint32_t stack)
{
	uint32_t n_before = tree->calls->len, parent = 0, n_new = 0;
	struct call_search search = {tree->calls};

	/* New calls are found callee first. */
	do {
		search.path_hash = view->path_hashes[stack];

		uint32_t position = row_index_intern(&tree->positions, search.path_hash,
						     call_has_hash, &search, tree->calls->len);
		struct call call = {{view->calls[stack].function, .first = NO_CALL},
				    search.path_hash,
				    position + 1};

		if (position < tree->calls->len) {
			parent = position;
			break;
		}
		g_array_append_val(tree->calls, call);
		n_new++;
		stack = view->calls[stack].caller;
	} while (stack != STACK_EMPTY);
	if (n_new == 0)
		return parent;
	call_at(tree->calls, tree->calls->len - 1)->parent = parent;
	for (uint32_t i = n_before; i < tree->calls->len; i++) {
		struct call *call = call_at(tree->calls, i);
		struct node *above = &call_at(tree->calls, call->parent)->node;

		call->sibling = above->first;
		above->first = i;
	}
	return n_before;
}

/* Adds each call's total to its parent's, children first. */
static void sum_calls(const GArray *calls)
{
	g_autofree uint32_t *order = g_new0(uint32_t, calls->len);
	uint32_t count = 1;

	for (uint32_t i = 0; i < count; i++) {
		for (uint32_t child = call_at(calls, order[i])->node.first; child != NO_CALL;
		     child = call_at(calls, child)->sibling)
			order[count++] = child;
	}
	while (--count > 0) {
		const struct call *call = call_at(calls, order[count]);
		struct self_and_total *above = &call_at(calls, call->parent)->node.figures;

		above->total_weight += call->node.figures.total_weight;
		above->total_samples += call->node.figures.total_samples;
	}
}

static void expand_callees(void *calls, const struct node *node, GArray *nodes)
{
	for (uint32_t child = node->first; child != NO_CALL; child = call_at(calls, child)->sibling)
		g_array_append_val(nodes, call_at(calls, child)->node);
}

json_t *section_build_top_down(struct subject *subject, const struct cutoff *cutoff,
			       uint32_t *n_omitted)
{
	const struct tally *paths = subject_paths(subject);
	g_autoptr(GArray) calls = g_array_new(false, false, sizeof(struct call));
	struct call_tree tree = {calls};
	struct call root = {{.first = NO_CALL}};

	g_array_append_val(calls, root);
	for (uint32_t i = 0; i < paths->n_rows; i++) {
		const struct tally_row *path = &paths->rows[i];
		uint32_t position = intern_call(&tree, subject->view, path->heaviest->leaf);

		add_path(&call_at(calls, position)->node.figures, path, true);
	}
	row_index_clear(&tree.positions);
	sum_calls(calls);
	return list_tree(subject, cutoff, expand_callees, calls, call_at(calls, 0)->node,
			 n_omitted);
}

/* Bottom-up: stacks share little, so each is walked only as far as the listing goes. */

struct walk {
	uint32_t function; /* of @stack; NO_FUNCTION once it is past the outermost */
	uint32_t stack;
	const struct tally_row *path;
};

struct walks {
	const struct view *view;
	struct walk *rows; /* those of one node lie together */
};

static int compare_walks(const void *left, const void *right)
{
	const struct walk *a = left, *b = right;

	return COMPARE(a->function, b->function);
}

static void expand_callers(void *tree, const struct node *node, GArray *nodes)
{
	const struct walks *walks = tree;
	const struct view_call *calls = walks->view->calls;
	struct walk *rows = walks->rows;
	uint32_t at = node->first, end = at + node->count;

	if (node->count > 1)
		qsort(&rows[at], node->count, sizeof(*rows), compare_walks);
	while (at < end && rows[at].function != NO_FUNCTION) {
		struct node child = {rows[at].function, .first = at};

		for (; at < end && rows[at].function == child.function; at++, child.count++) {
			uint32_t caller = calls[rows[at].stack].caller;
			bool ends = caller == STACK_EMPTY;

			add_path(&child.figures, rows[at].path, ends);
			rows[at].stack = caller;
			rows[at].function = ends ? NO_FUNCTION : calls[caller].function;
		}
		g_array_append_val(nodes, child);
	}
}

json_t *section_build_bottom_up(struct subject *subject, const struct cutoff *cutoff,
				uint32_t *n_omitted)
{
	const struct tally *paths = subject_paths(subject);
	g_autofree struct walk *rows = g_new(struct walk, paths->n_rows);
	struct walks walks = {subject->view, rows};

	for (uint32_t i = 0; i < paths->n_rows; i++) {
		uint32_t leaf = paths->rows[i].heaviest->leaf;

		rows[i] = (struct walk){subject->view->calls[leaf].function, leaf, &paths->rows[i]};
	}
	return list_tree(subject, cutoff, expand_callers, &walks,
			 (struct node){.count = paths->n_rows}, n_omitted);
}
