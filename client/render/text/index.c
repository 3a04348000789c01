/* Function Indexes, down the left column and then down the right. */
#include "client/render/numeral.h"
#include "client/render/text.h"

#define INDEX_WIDTH 6

static void put_entry(const struct page *page, const json_t *function, size_t width)
{
	struct numeral numeral;

	canvas_text_cell(page->canvas, STYLE_FAINT, INDEX_WIDTH,
			 numeral_integer(&numeral, "[", get_integer(function, "index"), "]"));
	canvas_put_name(page->canvas, STYLE_PLAIN, get_string(function, "name"),
			width - INDEX_WIDTH - 2 * CANVAS_GAP);
}

void text_print_index(const struct page *page, const json_t *thread G_GNUC_UNUSED,
		      const json_t *rows)
{
	size_t count = json_array_size(rows), n_lines = (count + 1) / 2;
	size_t half = page->canvas->width / 2;

	for (size_t i = 0; i < n_lines; i++) {
		put_entry(page, json_array_get(rows, i), half);
		canvas_move_to(page->canvas, half);
		if (i + n_lines < count)
			put_entry(page, json_array_get(rows, i + n_lines), half);
		canvas_end_line(page->canvas);
	}
}
