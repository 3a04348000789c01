/* The columns, figures and names that the sections share. */
#include "client/render/numeral.h"
#include "client/render/text.h"

#include <math.h>
#include <string.h>

#define MIN_NAME_WIDTH 16
#define MAX_MODULE_WIDTH 24
#define MAX_CHAIN_NAME_WIDTH 48
#define ARROW " <- "

static const struct time_column {
	const char *heading;
	const char *key;
	bool optional;
} time_columns[] = {
	{"Running", "running_ns"},	 {"Runnable", "runnable_ns"},
	{"Blocked", "blocked_ns"},	 {"Spinning", "spinning_ns", true},
	{"Waiting", "waiting_ns", true},
};

/* 0 for a column that is not shown. */
static size_t time_column_width(const struct page *page, const struct time_column *column,
				enum runnable_time runnable)
{
	if (!page->has_times || (column->optional && !get_integer(page->totals, column->key)) ||
	    (runnable == RUNNABLE_AS_BLOCKED && g_str_equal(column->key, "runnable_ns")))
		return 0;
	return MAX(page->time_width, strlen(column->heading));
}

size_t text_times_width(const struct page *page, enum runnable_time runnable)
{
	size_t total = page->has_samples ? page->samples_width + CANVAS_GAP : 0;

	for (size_t i = 0; i < G_N_ELEMENTS(time_columns); i++) {
		size_t width = time_column_width(page, &time_columns[i], runnable);

		total += width ? width + CANVAS_GAP : 0;
	}
	return total;
}

void text_put_time_headings(const struct page *page, enum runnable_time runnable)
{
	if (page->has_samples)
		canvas_text_cell(page->canvas, STYLE_FAINT, page->samples_width, "Samples");
	for (size_t i = 0; i < G_N_ELEMENTS(time_columns); i++) {
		size_t width = time_column_width(page, &time_columns[i], runnable);

		if (width)
			canvas_cell(page->canvas, STYLE_FAINT, width, "%s",
				    time_columns[i].heading);
	}
}

static const char *spell_seconds(struct numeral *numeral, const struct page *page, double ns)
{
	double seconds = ns / 1e9, least = pow(10, -page->decimals);

	if (ns <= 0)
		return "-";
	if (seconds >= least / 2)
		return numeral_decimal(numeral, page->decimals, seconds, "s");
	g_snprintf(numeral->text, sizeof(numeral->text), "<%.*fs", page->decimals, least);
	return numeral->text;
}

void text_put_times(const struct page *page, const json_t *row, enum runnable_time runnable)
{
	struct numeral numeral;

	if (page->has_samples)
		canvas_text_cell(page->canvas, STYLE_PLAIN, page->samples_width,
				 numeral_integer(&numeral, "", get_integer(row, "samples"), ""));
	for (size_t i = 0; i < G_N_ELEMENTS(time_columns); i++) {
		size_t width = time_column_width(page, &time_columns[i], runnable);

		if (!width)
			continue;

		double ns = get_number(row, time_columns[i].key);

		if (runnable == RUNNABLE_AS_BLOCKED &&
		    g_str_equal(time_columns[i].key, "blocked_ns"))
			ns += get_number(row, "runnable_ns");
		canvas_text_cell(page->canvas, ns > 0 ? STYLE_PLAIN : STYLE_FAINT, width,
				 spell_seconds(&numeral, page, ns));
	}
}

char *text_format_seconds(const struct page *page, double ns)
{
	struct numeral numeral;

	return g_strdup(spell_seconds(&numeral, page, ns));
}

char *text_format_count(json_int_t count, const char *one, const char *many)
{
	GString *text = g_string_new(NULL);

	g_string_printf(text, "%lld", MAX(count, 0));
	for (gssize at = (gssize)text->len - 3; at > 0; at -= 3)
		g_string_insert_c(text, at, ',');
	g_string_append_printf(text, " %s", count == 1 ? one : many);
	return g_string_free(text, false);
}

enum style text_heat(double percent)
{
	return percent >= 20 ? STYLE_HOT : percent >= 5 ? STYLE_WARM : STYLE_PLAIN;
}

/* A function without a name is already called "module+0xoffset". */
static bool name_includes_module(const char *name, const char *module)
{
	return g_str_has_prefix(name, module) &&
	       (!name[strlen(module)] || g_str_has_prefix(name + strlen(module), "+0x"));
}

void text_put_function(const struct page *page, const json_t *function, const char *remark,
		       size_t width)
{
	struct canvas *canvas = page->canvas;
	const char *name = get_string(function, "name"), *module = get_string(function, "module");
	json_int_t index = get_integer(function, "index");
	struct numeral numeral;
	const char *suffix = index ? numeral_integer(&numeral, " [", index, "]") : "";
	size_t reserved = strlen(suffix);
	size_t end = canvas->column + width;
	size_t module_width = MIN(canvas_measure(module), MAX_MODULE_WIDTH);

	if (*module && !name_includes_module(name, module) &&
	    module_width + strlen("::") + reserved + MIN_NAME_WIDTH <= width) {
		canvas_put_cut(canvas, STYLE_FAINT, module, module_width);
		canvas_put(canvas, STYLE_FAINT, "::");
	}

	size_t room = end - MIN(end, canvas->column + reserved);
	size_t remark_width = remark ? canvas_measure(remark) + 1 : 0;
	bool remark_fits = remark && remark_width + MIN(canvas_measure(name), 30) <= room;

	canvas_put_name(canvas, STYLE_PLAIN, name, remark_fits ? room - remark_width : room);
	canvas_put(canvas, STYLE_FAINT, suffix);
	if (remark_fits) {
		canvas_skip(canvas, 1);
		canvas_put(canvas, STYLE_BLOCKED, remark);
	}
}

void text_print_chain(const struct page *page, const json_t *frames, size_t max_lines)
{
	struct canvas *canvas = page->canvas;
	size_t indent = canvas->column, n_lines = 1, reserved = 2 * strlen(ARROW) + strlen("...");

	for (size_t i = 0; i < json_array_size(frames); i++) {
		const char *name = json_string_value(json_array_get(frames, i)) ?: "";
		size_t width = MIN(canvas_measure(name), MAX_CHAIN_NAME_WIDTH);

		if (i > 0 && width > canvas_room(canvas, reserved)) {
			if (n_lines++ == max_lines) {
				canvas_put(canvas, STYLE_FAINT, ARROW "...");
				break;
			}
			canvas_end_line(canvas);
			canvas_move_to(canvas, indent);
		}
		canvas_put(canvas, STYLE_FAINT, i ? ARROW : "");
		canvas_put_name(canvas, STYLE_PLAIN, name, width);
	}
	canvas_end_line(canvas);
}

void text_put_share_headings(const struct page *page)
{
	canvas_text_cell(page->canvas, STYLE_FAINT, 9, "Run+Block");
	canvas_text_cell(page->canvas, STYLE_FAINT, 5, "Run");
	canvas_text_cell(page->canvas, STYLE_FAINT, 5, "Block");
}

void text_put_shares(const struct page *page, const json_t *row)
{
	double percent = get_number(row, "percent");

	canvas_number_cell(page->canvas, text_heat(percent), 9, 1, percent);
	canvas_number_cell(page->canvas, STYLE_RUNNING, 5, 1, get_number(row, "running_percent"));
	canvas_number_cell(page->canvas, STYLE_BLOCKED, 5, 1, get_number(row, "blocked_percent"));
}
