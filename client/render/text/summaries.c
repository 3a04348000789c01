/* Load Module Summary and Function Summary, which differ only in their last columns. */
#include "client/render/text.h"

#include <string.h>

#define PERCENT_WIDTH 7
#define CUMULATIVE_WIDTH 7
#define MAX_FILE_WIDTH 16
#define MIN_FUNCTION_WIDTH 34

static void put_headings(const struct page *page, const char *last)
{
	canvas_cell(page->canvas, STYLE_FAINT, PERCENT_WIDTH, "%% Total");
	canvas_cell(page->canvas, STYLE_FAINT, CUMULATIVE_WIDTH, "Cumul %%");
	text_put_time_headings(page, RUNNABLE_AS_BLOCKED);
	canvas_put(page->canvas, STYLE_FAINT, last);
}

static void put_figures(const struct page *page, const json_t *row)
{
	double percent = get_number(row, "percent");

	canvas_number_cell(page->canvas, text_heat(percent), PERCENT_WIDTH, 2, percent);
	canvas_number_cell(page->canvas, STYLE_PLAIN, CUMULATIVE_WIDTH, 2,
			   get_number(row, "cumulative_percent"));
	text_put_times(page, row, RUNNABLE_AS_BLOCKED);
}

static void print_total(const struct page *page, const json_t *thread)
{
	canvas_cell(page->canvas, STYLE_PLAIN, PERCENT_WIDTH, "%.2f",
		    get_number(thread, "percent"));
	canvas_skip(page->canvas, CUMULATIVE_WIDTH + CANVAS_GAP);
	text_put_times(page, thread, RUNNABLE_AS_BLOCKED);
	canvas_put(page->canvas, STYLE_STRONG, "Total");
	canvas_end_line(page->canvas);
}

void text_print_modules(const struct page *page, const json_t *thread, const json_t *rows)
{
	const json_t *row;
	size_t i;

	put_headings(page, "Module");
	canvas_end_line(page->canvas);
	json_array_foreach(rows, i, row) {
		const char *name = get_string(row, "name");

		put_figures(page, row);
		canvas_put_name(page->canvas, STYLE_PLAIN, *name ? name : "[unknown]",
				canvas_room(page->canvas, 0));
		canvas_end_line(page->canvas);
	}
	print_total(page, thread);
}

/* With the gap before it; 0 if no function has a file, or names need all the room. */
static size_t file_column_width(const struct page *page, const json_t *rows)
{
	size_t figures = PERCENT_WIDTH + CUMULATIVE_WIDTH + 2 * CANVAS_GAP +
			 text_times_width(page, RUNNABLE_AS_BLOCKED);
	size_t widest = 0, i;
	const json_t *row;

	json_array_foreach(rows, i, row) {
		size_t width = canvas_measure(basename(get_string(row, "file")));

		widest = MAX(widest, width);
	}

	size_t width = CLAMP(widest, strlen("File"), MAX_FILE_WIDTH) + CANVAS_GAP;

	return widest && canvas_room(page->canvas, figures + width) >= MIN_FUNCTION_WIDTH ? width
											  : 0;
}

static void end_with_file(const struct page *page, size_t file_width, const char *file)
{
	if (file_width) {
		canvas_move_to(page->canvas, page->canvas->width - file_width + CANVAS_GAP);
		canvas_put_name(page->canvas, STYLE_FAINT, file, canvas_room(page->canvas, 0));
	}
	canvas_end_line(page->canvas);
}

void text_print_functions(const struct page *page, const json_t *thread, const json_t *rows)
{
	size_t file_width = file_column_width(page, rows), i;
	const json_t *row;

	put_headings(page, "Function");
	end_with_file(page, file_width, "File");
	json_array_foreach(rows, i, row) {
		const char *file = basename(get_string(row, "file"));
		g_autofree char *remark = text_format_remark(row, get_flag(row, "inlined"), false);

		put_figures(page, row);
		text_put_function(page, row, remark,
				  canvas_room(page->canvas, *file ? file_width : 0));
		end_with_file(page, file_width, file);
	}
	print_total(page, thread);
}
