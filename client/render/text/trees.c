/*
 * Top-Down and Bottom-Up Trees. Only a fork indents: an only child stands straight below its
 * parent, so the width that a tree takes does not grow with the depth of its stacks.
 */
#include "client/render/text.h"

#define NO_ROW SIZE_MAX
#define SHARE_WIDTH 8
#define GUIDE_WIDTH 3
#define MIN_NAME_WIDTH 36

/* A longer chain in which next to no time stays is folded down to its ends. */
#define MAX_CHAIN 16
#define CHAIN_END 5

struct place {
	size_t parent; /* NO_ROW on the first level */
	size_t n_children;
	size_t last_child;
	size_t n_forks; /* above it */
};

struct tree {
	const struct page *page;
	const json_t *rows;
	bool bottom_up;
	double cutoff_percent;
	struct place *places;
	bool *open; /* for each fork above the current row, whether a branch is still to come */
};

static double percent_at(const struct tree *tree, size_t index)
{
	return get_number(json_array_get(tree->rows, index), "total_percent");
}

static json_int_t depth_at(const struct tree *tree, size_t index)
{
	return get_integer(json_array_get(tree->rows, index), "depth");
}

static bool starts_branch(const struct tree *tree, size_t index)
{
	size_t parent = tree->places[index].parent;

	return parent != NO_ROW && tree->places[parent].n_children > 1;
}

static void find_places(const struct tree *tree)
{
	struct place *places = tree->places;
	size_t count = json_array_size(tree->rows);

	for (size_t i = 0; i < count; i++) {
		size_t parent = i > 0 ? i - 1 : NO_ROW;

		while (parent != NO_ROW && depth_at(tree, parent) >= depth_at(tree, i))
			parent = places[parent].parent;
		places[i].parent = parent;
		if (parent != NO_ROW) {
			places[parent].n_children++;
			places[parent].last_child = i;
		}
	}
	for (size_t i = 0; i < count; i++) {
		if (places[i].parent != NO_ROW)
			places[i].n_forks =
				places[places[i].parent].n_forks + starts_branch(tree, i);
	}
}

/* Where there is no room for every fork, a number stands for the outer ones. */
static void put_guides(const struct tree *tree, size_t n_forks, bool branches)
{
	static const char *const guides[2][4] = {{"   ", "|  ", "`- ", "+- "},
						 {"   ", "│  ", "└─ ", "├─ "}};
	struct canvas *canvas = tree->page->canvas;
	size_t room = MAX(canvas_room(canvas, MIN_NAME_WIDTH) / GUIDE_WIDTH, 4), first = 0;

	if (n_forks > room) {
		size_t start = canvas->column;

		first = n_forks - room + 2;
		canvas_printf(canvas, STYLE_FAINT, "<%zu>", first);
		canvas_move_to(canvas, start + (size_t)2 * GUIDE_WIDTH);
	}
	for (size_t i = first; i < n_forks; i++) {
		bool last = branches && i + 1 == n_forks;

		canvas_put(canvas, STYLE_FAINT, guides[canvas->unicode][2 * last + tree->open[i]]);
	}
}

static void put_share_of_parent(const struct tree *tree, size_t index)
{
	const char *key = tree->page->has_times ? "total_ns" : "total_samples";
	double whole = get_number(json_array_get(tree->rows, tree->places[index].parent), key);
	double part = get_number(json_array_get(tree->rows, index), key);

	if (whole > 0)
		canvas_cell(tree->page->canvas, STYLE_PLAIN, SHARE_WIDTH, "%.1f",
			    100 * part / whole);
	else
		canvas_skip(tree->page->canvas, SHARE_WIDTH + CANVAS_GAP);
}

static void print_row(const struct tree *tree, size_t index)
{
	const struct page *page = tree->page;
	const struct place *place = &tree->places[index];
	const json_t *row = json_array_get(tree->rows, index);
	bool branches = starts_branch(tree, index);

	/* Without this line, a new root would look like an only child. */
	if (index > 0 && place->parent == NO_ROW)
		canvas_end_line(page->canvas);
	if (branches)
		tree->open[place->n_forks - 1] = tree->places[place->parent].last_child != index;
	text_put_measure(page, row, MEASURE_TOTAL);
	if (tree->bottom_up)
		put_share_of_parent(tree, index);
	else
		text_put_measure(page, row, MEASURE_SELF);
	put_guides(tree, place->n_forks, branches);
	text_put_function(page, row, NULL, canvas_room(page->canvas, 0));
	canvas_end_line(page->canvas);
}

/* How many rows from @first on hand all but the cutoff's share of their time to an only child. */
static size_t measure_chain(const struct tree *tree, size_t first)
{
	size_t end = first;

	while (tree->places[end].n_children == 1 &&
	       percent_at(tree, end) - percent_at(tree, end + 1) < tree->cutoff_percent)
		end++;
	return end - first;
}

/* Recursion is what makes most long chains, so the fold names its commonest function. */
static void print_fold(const struct tree *tree, size_t first, size_t count, size_t column)
{
	g_autoptr(GHashTable) counts = g_hash_table_new(g_str_hash, g_str_equal);
	g_autofree char *frames = text_format_count((json_int_t)count, "frame", "frames");
	struct canvas *canvas = tree->page->canvas;
	const char *commonest = NULL;
	size_t most = 1;

	for (size_t i = first; i < first + count; i++) {
		const char *name = get_string(json_array_get(tree->rows, i), "name");
		size_t seen = GPOINTER_TO_SIZE(g_hash_table_lookup(counts, name)) + 1;

		g_hash_table_insert(counts, (char *)name, GSIZE_TO_POINTER(seen));
		if (seen > most) {
			most = seen;
			commonest = name;
		}
	}
	canvas_move_to(canvas, column);
	put_guides(tree, tree->places[first].n_forks, false);
	canvas_printf(canvas, STYLE_FAINT, "... %s", frames);
	if (commonest) {
		canvas_printf(canvas, STYLE_FAINT, ", %zu of ", most);
		canvas_put_name(canvas, STYLE_FAINT, commonest, canvas_room(canvas, 0));
	}
	canvas_end_line(canvas);
}

static void print_tree(const struct page *page, const json_t *rows, bool bottom_up)
{
	size_t count = json_array_size(rows);
	g_autofree struct place *places = g_new0(struct place, count + 1);
	g_autofree bool *open = g_new0(bool, count + 1);
	const json_t *cutoff = json_object_get(json_object_get(page->report, "cutoffs"),
					       bottom_up ? "bottom-up" : "top-down");
	struct tree tree = {page, rows, bottom_up, get_number(cutoff, "percent"), places, open};

	find_places(&tree);
	text_put_measure_headings(page, MEASURE_TOTAL);
	if (bottom_up)
		canvas_cell(page->canvas, STYLE_FAINT, SHARE_WIDTH, "Callee %%");
	else
		text_put_measure_headings(page, MEASURE_SELF);

	size_t name_column = page->canvas->column;

	canvas_put(page->canvas, STYLE_FAINT,
		   bottom_up ? "Function, above its callers" : "Function, above its callees");
	canvas_end_line(page->canvas);
	for (size_t first = 0, length; first < count; first += length) {
		length = measure_chain(&tree, first) + 1;
		for (size_t i = 0; i < length; i++) {
			if (length > MAX_CHAIN && i == CHAIN_END) {
				size_t n_folded = length - CHAIN_END - CHAIN_END;

				print_fold(&tree, first + i, n_folded, name_column);
				i += n_folded;
			}
			print_row(&tree, first + i);
		}
	}
}

void text_print_top_down(const struct page *page, const json_t *thread G_GNUC_UNUSED,
			 const json_t *rows)
{
	print_tree(page, rows, false);
}

void text_print_bottom_up(const struct page *page, const json_t *thread G_GNUC_UNUSED,
			  const json_t *rows)
{
	print_tree(page, rows, true);
}
