/* Function Details: each hot function, its lines with their text, and their instructions. */
#include "client/render/text.h"

#include <string.h>

#define PERCENT_WIDTH 7
#define MAX_LOCATION_WIDTH 28

struct listing {
	const json_t *function;
	const char *doubt; /* why its source text may not be what was compiled; may be NULL */
};

static void put_figures(const struct page *page, const json_t *row, enum style style, size_t indent)
{
	canvas_number_cell(page->canvas, style, PERCENT_WIDTH, 2, get_number(row, "percent"));
	text_put_times(page, row, RUNNABLE_AS_BLOCKED);
	canvas_skip(page->canvas, indent * CANVAS_GAP);
}

static void put_source(const struct page *page, struct listing *listing, const json_t *line)
{
	const char *file = get_string(line, "file");
	g_autofree char *text = NULL;

	switch (source_cache_read(page->sources, file, get_integer(line, "line"), &text)) {
	case SOURCE_FOUND:
		canvas_skip(page->canvas, CANVAS_GAP);
		canvas_put_cut(page->canvas, STYLE_PLAIN, text, canvas_room(page->canvas, 0));
		if (source_is_newer(file, get_string(listing->function, "module_path")))
			listing->doubt = "The source is newer than the binary and may not match.";
		break;
	case SOURCE_TOO_SHORT:
		listing->doubt = "The source has changed: it has too few lines.";
		break;
	case SOURCE_UNREADABLE:
		break;
	}
}

static void print_instruction(const struct page *page, const json_t *instruction, size_t indent)
{
	struct canvas *canvas = page->canvas;

	put_figures(page, instruction, STYLE_FAINT, indent);
	canvas_printf(canvas, STYLE_FAINT, "+0x%03llx", get_integer(instruction, "offset"));
	canvas_skip(canvas, CANVAS_GAP);
	canvas_put_cut(canvas, STYLE_BLOCKED, get_string(instruction, "text"),
		       canvas_room(canvas, 0));
	canvas_end_line(canvas);
}

static void print_line(const struct page *page, struct listing *listing, const json_t *line)
{
	json_int_t number = get_integer(line, "line");
	/* Code without debug information is all on line 0. */
	bool has_row = number || json_array_size(json_object_get(listing->function, "lines")) > 1;
	const json_t *instruction;
	size_t i;

	if (has_row) {
		g_autofree char *location =
			g_strdup_printf("%s:%lld", basename(get_string(line, "file")), number);

		put_figures(page, line, text_heat(get_number(line, "percent")), 1);
		canvas_put_name(page->canvas, STYLE_FAINT, number ? location : "[no line]",
				MIN(canvas_room(page->canvas, 0), MAX_LOCATION_WIDTH));
		put_source(page, listing, line);
		canvas_end_line(page->canvas);
	}
	json_array_foreach(json_object_get(line, "instructions"), i, instruction) {
		if (*get_string(instruction, "text") || *get_string(instruction, "address"))
			print_instruction(page, instruction, has_row ? 2 : 1);
	}
}

static void print_function(const struct page *page, const json_t *function)
{
	g_autofree char *remark = text_format_remark(NULL, get_flag(function, "inlined"), false);
	struct listing listing = {function};
	const json_t *line;
	size_t i;

	put_figures(page, function, STYLE_STRONG, 0);

	size_t name_column = page->canvas->column;

	text_put_function(page, function, remark, canvas_room(page->canvas, 0));
	canvas_end_line(page->canvas);
	json_array_foreach(json_object_get(function, "lines"), i, line)
		print_line(page, &listing, line);
	if (listing.doubt) {
		canvas_move_to(page->canvas, name_column + CANVAS_GAP);
		canvas_paragraph(page->canvas, STYLE_WARM, listing.doubt);
	}
}

void text_print_details(const struct page *page, const json_t *thread G_GNUC_UNUSED,
			const json_t *rows)
{
	const json_t *function;
	size_t i;

	if (json_array_size(rows) == 0) {
		canvas_paragraph(page->canvas, STYLE_PLAIN, "No lines or instructions to show.");
		return;
	}
	canvas_cell(page->canvas, STYLE_FAINT, PERCENT_WIDTH, "%% Total");
	text_put_time_headings(page, RUNNABLE_AS_BLOCKED);
	canvas_put(page->canvas, STYLE_FAINT, "Function, line, instruction");
	canvas_end_line(page->canvas);
	json_array_foreach(rows, i, function) {
		if (i > 0)
			canvas_end_line(page->canvas);
		print_function(page, function);
	}
}
