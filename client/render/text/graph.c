/* Call Graph: each function between its callers, above, and its callees, below. */
#include "client/render/numeral.h"
#include "client/render/text.h"

#define OF_FUNCTION_WIDTH 9
#define EDGE_INDENT 4

struct graph {
	GHashTable *functions;
	size_t index_width;
	size_t of_function; /* the column of "% of func" */
};

static void put_function(const struct page *page, const struct graph *graph, const json_t *row)
{
	const json_t *function =
		g_hash_table_lookup(graph->functions, (void *)get_integer(row, "index"));

	text_put_function(page, function, NULL, canvas_room(page->canvas, 0));
}

static void print_headings(const struct page *page, struct graph *graph)
{
	canvas_put(page->canvas, STYLE_FAINT, "Index");
	canvas_move_to(page->canvas, graph->index_width + CANVAS_GAP);
	text_put_share_headings(page);
	graph->of_function = page->canvas->column;
	canvas_text_cell(page->canvas, STYLE_FAINT, OF_FUNCTION_WIDTH, "% of func");
	canvas_put(page->canvas, STYLE_FAINT, "Name");
	canvas_end_line(page->canvas);
}

static void print_edges(const struct page *page, const struct graph *graph, const json_t *edges)
{
	struct canvas *canvas = page->canvas;
	struct numeral numeral;
	const json_t *edge;
	size_t i;

	json_array_foreach(edges, i, edge) {
		json_int_t n_functions = get_integer(edge, "n_functions");

		canvas_move_to(canvas, graph->of_function);
		canvas_number_cell(canvas, STYLE_PLAIN, OF_FUNCTION_WIDTH, 2,
				   get_number(edge, "percent"));
		canvas_skip(canvas, EDGE_INDENT);
		if (n_functions)
			canvas_put(canvas, STYLE_FAINT,
				   numeral_integer(&numeral, "... ", n_functions, " more"));
		else
			put_function(page, graph, edge);
		canvas_end_line(canvas);
	}
}

static void print_entry(const struct page *page, const struct graph *graph, const json_t *entry)
{
	struct canvas *canvas = page->canvas;
	struct numeral numeral;

	print_edges(page, graph, json_object_get(entry, "callers"));
	canvas_put(canvas, STYLE_STRONG,
		   numeral_integer(&numeral, "[", get_integer(entry, "index"), "]"));
	canvas_move_to(canvas, graph->index_width + CANVAS_GAP);
	text_put_shares(page, entry);
	canvas_number_cell(canvas, STYLE_STRONG, OF_FUNCTION_WIDTH, 2,
			   get_number(entry, "self_percent"));
	put_function(page, graph, entry);
	canvas_end_line(canvas);
	print_edges(page, graph, json_object_get(entry, "callees"));
}

void text_print_graph(const struct page *page, const json_t *thread, const json_t *rows)
{
	g_autoptr(GHashTable) functions = thread_functions(thread);
	struct graph graph = {functions,
			      MAX(g_snprintf(NULL, 0, "[%zu]", json_array_size(rows)), 5)};
	const json_t *entry;
	size_t i;

	/* The headings part the entries, and so stay in sight however long the graph is. */
	json_array_foreach(rows, i, entry) {
		if (i > 0)
			canvas_end_line(page->canvas);
		print_headings(page, &graph);
		print_entry(page, &graph, entry);
	}
}
