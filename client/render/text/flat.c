/* Flat Profile, Top Functions and Native Entry Points, and the columns that the trees share. */
#include "client/render/text.h"

#include <string.h>

#define PERCENT_WIDTH 7

static size_t amount_width(const struct page *page)
{
	return MAX(page->has_times ? page->time_width : page->samples_width, strlen("Total"));
}

void text_put_measure_headings(const struct page *page, enum measure measure)
{
	const char *heading = measure == MEASURE_SELF ? "Self" : "Total";

	canvas_cell(page->canvas, STYLE_FAINT, PERCENT_WIDTH, "%s %%", heading);
	canvas_cell(page->canvas, STYLE_FAINT, amount_width(page), "%s",
		    page->has_times ? heading : "Samples");
}

void text_put_measure(const struct page *page, const json_t *row, enum measure measure)
{
	bool self = measure == MEASURE_SELF;
	double percent = get_number(row, self ? "self_percent" : "total_percent");
	json_int_t samples = get_integer(row, self ? "self_samples" : "total_samples");
	double ns = get_number(row, self ? "self_ns" : "total_ns");
	bool any = page->has_times ? ns > 0 : samples > 0;
	g_autofree char *amount = page->has_times || !any ? text_format_seconds(page, ns)
							  : g_strdup_printf("%lld", samples);

	if (any)
		canvas_cell(page->canvas, text_heat(percent), PERCENT_WIDTH, "%.2f", percent);
	else
		canvas_cell(page->canvas, STYLE_FAINT, PERCENT_WIDTH, "-");
	canvas_cell(page->canvas, any ? STYLE_PLAIN : STYLE_FAINT, amount_width(page), "%s",
		    amount);
}

static void end_with_function(const struct page *page, const json_t *row)
{
	text_put_function(page, row, NULL, canvas_room(page->canvas, 0));
	canvas_end_line(page->canvas);
}

void text_print_flat(const struct page *page, const json_t *thread G_GNUC_UNUSED,
		     const json_t *rows)
{
	const json_t *row;
	size_t i;

	text_put_measure_headings(page, MEASURE_SELF);
	text_put_measure_headings(page, MEASURE_TOTAL);
	canvas_put(page->canvas, STYLE_FAINT, "Function");
	canvas_end_line(page->canvas);
	json_array_foreach(rows, i, row) {
		text_put_measure(page, row, MEASURE_SELF);
		text_put_measure(page, row, MEASURE_TOTAL);
		end_with_function(page, row);
	}
}

static void print_top(const struct page *page, const json_t *rows, const char *kind,
		      enum measure measure)
{
	const json_t *row;
	size_t i;

	text_put_measure_headings(page, measure);
	canvas_printf(page->canvas, STYLE_FAINT, "Top %s", kind);
	canvas_end_line(page->canvas);
	json_array_foreach(rows, i, row) {
		if (!g_str_equal(get_string(row, "kind"), kind))
			continue;
		text_put_measure(page, row, measure);
		end_with_function(page, row);
	}
}

void text_print_top(const struct page *page, const json_t *thread G_GNUC_UNUSED, const json_t *rows)
{
	print_top(page, rows, "exclusive", MEASURE_SELF);
	canvas_end_line(page->canvas);
	print_top(page, rows, "inclusive", MEASURE_TOTAL);
}

void text_print_entries(const struct page *page, const json_t *thread G_GNUC_UNUSED,
			const json_t *rows)
{
	const json_t *row;
	size_t i;

	if (json_array_size(rows) == 0) {
		canvas_paragraph(page->canvas, STYLE_FAINT,
				 "No sample is in native code that a script called.");
		return;
	}
	text_put_measure_headings(page, MEASURE_TOTAL);
	canvas_cell(page->canvas, STYLE_FAINT, strlen("Entries %"), "Entries %%");
	canvas_put(page->canvas, STYLE_FAINT, "Native function that script code called");
	canvas_end_line(page->canvas);
	json_array_foreach(rows, i, row) {
		text_put_measure(page, row, MEASURE_TOTAL);
		canvas_cell(page->canvas, STYLE_PLAIN, strlen("Entries %"), "%.2f",
			    get_number(row, "percent"));
		end_with_function(page, row);
	}
}
