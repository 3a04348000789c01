/* Blocking Primitives: each lock, with the paths of its waiters and its holders. */
#include "client/render/text.h"

#define PERCENT_WIDTH 7
#define PATH_LINES 3

static void print_paths(const struct page *page, const json_t *lock, size_t column)
{
	struct canvas *canvas = page->canvas;
	const json_t *path;
	size_t i;

	json_array_foreach(json_object_get(lock, "paths"), i, path) {
		canvas_move_to(canvas, column);
		canvas_put(canvas, STYLE_BLOCKED, "waiter");
		canvas_cell(canvas, STYLE_FAINT, PERCENT_WIDTH, "%.1f%%",
			    get_number(path, "percent"));
		text_print_chain(page, json_object_get(path, "frames"), PATH_LINES);
	}
	json_array_foreach(json_object_get(lock, "holders"), i, path) {
		canvas_move_to(canvas, column);
		canvas_put(canvas, STYLE_WARM, "holder");
		canvas_cell(canvas, STYLE_FAINT, PERCENT_WIDTH, "%.1f%%",
			    get_number(path, "percent"));

		size_t indent = canvas->column;
		g_autofree char *who = g_strdup_printf(
			"thread %lld (%s)%s, %s", get_integer(path, "tid"),
			get_string(path, "name"),
			get_flag(path, "several_threads") ? " and others" : "",
			get_flag(path, "several_states") ? "in several states"
							 : get_string(path, "state"));

		canvas_put_cut(canvas, STYLE_STRONG, who, canvas_room(canvas, 0));
		canvas_end_line(canvas);
		canvas_move_to(canvas, indent);
		text_print_chain(page, json_object_get(path, "frames"), PATH_LINES);
	}
}

void text_print_locks(const struct page *page, const json_t *thread G_GNUC_UNUSED,
		      const json_t *rows)
{
	struct canvas *canvas = page->canvas;
	const json_t *row;
	size_t i;

	if (json_array_size(rows) == 0) {
		canvas_paragraph(canvas, STYLE_PLAIN, "No wait on a known lock or descriptor.");
		return;
	}
	canvas_cell(canvas, STYLE_FAINT, PERCENT_WIDTH, "%% Total");
	text_put_time_headings(page, RUNNABLE_AS_BLOCKED);
	canvas_put(canvas, STYLE_FAINT, "Primitive");
	canvas_end_line(canvas);
	json_array_foreach(rows, i, row) {
		g_autofree char *lock = text_format_lock(row);
		double percent = get_number(row, "percent");

		canvas_cell(canvas, text_heat(percent), PERCENT_WIDTH, "%.2f", percent);
		text_put_times(page, row, RUNNABLE_AS_BLOCKED);
		canvas_paragraph(canvas, STYLE_STRONG, lock);
		print_paths(page, row, CANVAS_GAP);
	}
}
