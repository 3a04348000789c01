#include "client/render/diff.h"

#include "client/render/csv.h"
#include "client/render/fleet.h"
#include "client/render/limits.h"
#include "client/render/period.h"
#include "client/render/text.h"

#include <math.h>
#include <string.h>

#define LABEL_COLUMN 9
#define FIGURE_WIDTH 8
#define VERDICT_WIDTH 6
#define MAX_PATH_LINES 2
#define MAX_NOISE_ROWS 3
/* In points. A smaller change can be real, but is not what anyone came for. */
#define LEAST_CHANGE 0.05

static const struct diff_table {
	const char *key;
	const char *title;
	const char *heading;
} tables[] = {
	{"functions", "by function", "Function"},
	{"inclusive", "by function, with its callees", "Function"},
	{"paths", "by call path", "Path, leaf first"},
};

static char *format_who(const json_t *side)
{
	const json_t *totals = json_object_get(side, "totals");
	const json_t *process = json_object_get(totals, "process");

	if (json_object_get(side, "fleet"))
		return fleet_format_hosts(json_object_get(side, "fleet"));
	if (!process)
		return text_format_count(get_integer(totals, "n_processes"), "process",
					 "processes");
	if (!get_integer(process, "pid"))
		return g_strdup(get_string(process, "comm"));
	return g_strdup_printf("%s, PID %lld%s", get_string(process, "comm"),
			       get_integer(process, "pid"),
			       get_flag(process, "exited") ? " (exited)" : "");
}

static void print_side(struct canvas *canvas, const char *label, const json_t *side)
{
	const json_t *window = json_object_get(side, "window");
	json_int_t n_samples = get_integer(json_object_get(side, "quality"), "samples");
	double measured_ns = get_number(side, "measured_ns");
	g_autofree char *who = format_who(side);
	g_autofree char *samples = text_format_count(n_samples, "sample", "samples");
	g_autofree char *period = period_format(window);
	g_autofree char *gaps = period_format_gaps(window);
	g_autofree char *life = period_format_length(measured_ns);
	g_autofree char *title = g_strdup_printf("%s, %s", who, samples);

	canvas_put(canvas, STYLE_FAINT, label);
	canvas_move_to(canvas, LABEL_COLUMN);
	canvas_put_cut(canvas, STYLE_STRONG, n_samples ? title : who, canvas_room(canvas, 0));
	canvas_end_line(canvas);
	if (period) {
		canvas_move_to(canvas, LABEL_COLUMN);
		canvas_put(canvas, STYLE_PLAIN, period);
		if (!json_object_get(side, "fleet") &&
		    measured_ns < 0.99 * get_number(window, "covered_ns"))
			canvas_printf(canvas, STYLE_PLAIN, "; alive for %s", life);
		canvas_end_line(canvas);
	}
	if (gaps)
		canvas_labelled(canvas, "", LABEL_COLUMN, STYLE_WARM, gaps);
	fleet_print_caveats(canvas, side, LABEL_COLUMN);
	limits_print_export(canvas, side, "", LABEL_COLUMN);
}

static bool is_noise(const json_t *row)
{
	return g_str_equal(get_string(row, "verdict"), "noise");
}

static bool is_visible(const json_t *row)
{
	return fabs(get_number(row, "change")) >= LEAST_CHANGE;
}

static void print_headings(struct canvas *canvas, bool judged, const char *last)
{
	static const char *const headings[] = {"Base", "Current", "Change"};

	for (size_t i = 0; i < G_N_ELEMENTS(headings); i++)
		canvas_cell(canvas, STYLE_FAINT, FIGURE_WIDTH, "%s", headings[i]);
	if (judged) {
		canvas_cell(canvas, STYLE_FAINT, FIGURE_WIDTH, "Noise");
		canvas_skip(canvas, VERDICT_WIDTH + CANVAS_GAP);
	}
	canvas_put(canvas, STYLE_FAINT, last);
	canvas_end_line(canvas);
}

static const char *name_verdict(const json_t *row)
{
	if (!is_noise(row) && get_number(row, "base_percent") == 0)
		return "new";
	if (!is_noise(row) && get_number(row, "percent") == 0)
		return "gone";
	return json_object_get(row, "noise") ? get_string(row, "verdict") : "";
}

static void put_change(struct canvas *canvas, const json_t *row)
{
	double change = get_number(row, "change");
	enum style style = is_noise(row) ? STYLE_FAINT : change > 0 ? STYLE_HOT : STYLE_RUNNING;

	canvas_cell(canvas, STYLE_PLAIN, FIGURE_WIDTH, "%.1f", get_number(row, "base_percent"));
	canvas_cell(canvas, STYLE_PLAIN, FIGURE_WIDTH, "%.1f", get_number(row, "percent"));
	if (is_visible(row))
		canvas_cell(canvas, style, FIGURE_WIDTH, "%+.1f", change);
	else
		canvas_cell(canvas, STYLE_FAINT, FIGURE_WIDTH, "0.0");
	if (!json_object_get(row, "verdict"))
		return;
	if (json_object_get(row, "noise"))
		canvas_cell(canvas, STYLE_FAINT, FIGURE_WIDTH, "%.1f", get_number(row, "noise"));
	else
		canvas_cell(canvas, STYLE_FAINT, FIGURE_WIDTH, "?");

	size_t column = canvas->column;

	canvas_put(canvas, style, name_verdict(row));
	canvas_move_to(canvas, column + VERDICT_WIDTH + CANVAS_GAP);
}

static void print_row(struct canvas *canvas, const json_t *row)
{
	const json_t *frames = json_object_get(row, "frames");
	struct page page = {canvas};

	put_change(canvas, row);
	if (frames) {
		text_print_chain(&page, frames, MAX_PATH_LINES);
		return;
	}
	text_put_function(&page, row, NULL, canvas_room(canvas, 0));
	canvas_end_line(canvas);
}

/* Rows within the noise come last. A few show that what is hot was looked at. */
static bool print_table(struct canvas *canvas, const json_t *state, const struct diff_table *table,
			size_t max_noise_rows)
{
	json_int_t n_omitted = get_integer(json_object_get(state, "omitted_changes"), table->key);
	const char *name = get_string(state, "state");
	size_t n_printed = 0, n_noise = 0, i;
	const json_t *row;

	json_array_foreach(json_object_get(state, table->key), i, row) {
		if (!is_visible(row) || (is_noise(row) && n_noise++ >= max_noise_rows))
			continue;
		if (n_printed++ == 0 && *name) {
			canvas_end_line(canvas);
			canvas_printf(canvas, STYLE_STRONG, "%c%s, %s", g_ascii_toupper(*name),
				      name + 1, table->title);
			canvas_end_line(canvas);
			print_headings(canvas, true, table->heading);
		}
		print_row(canvas, row);
	}
	if (n_omitted && n_printed == i) {
		canvas_printf(canvas, STYLE_FAINT, "%lld more changed; --top N|all lists them.",
			      n_omitted);
		canvas_end_line(canvas);
	}
	return n_printed > MIN(n_noise, max_noise_rows);
}

static void print_totals(struct canvas *canvas, const json_t *diff)
{
	bool rates = g_str_equal(get_string(diff, "measure"), "rate");
	bool per_host = rates && json_object_get(json_object_get(diff, "current"), "fleet");
	const json_t *state;
	size_t i;

	canvas_labelled(
		canvas, "Figures", LABEL_COLUMN, STYLE_PLAIN,
		per_host
			? "rates per host: 100 is one thread all the time; running, that is one CPU"
		: rates ? "rates: 100 is one thread all the time, which when running is one CPU"
			: "shares, as a profile has no period: each state's of all time, the rest "
			  "of their state");
	canvas_end_line(canvas);
	print_headings(canvas, false, "State");
	json_array_foreach(json_object_get(diff, "states"), i, state) {
		put_change(canvas, state);
		canvas_put(canvas, STYLE_STRONG, get_string(state, "state"));
		canvas_end_line(canvas);
	}
}

void render_diff_text(const json_t *diff, const struct render_options *options, FILE *out)
{
	struct canvas canvas = text_make_canvas(options, out);
	bool changed = false, judged = true;
	const json_t *state;
	size_t i;

	print_side(&canvas, "Base", json_object_get(diff, "base"));
	print_side(&canvas, "Current", json_object_get(diff, "current"));
	limits_print_pruning(&canvas, diff, LABEL_COLUMN);
	print_totals(&canvas, diff);
	json_array_foreach(json_object_get(diff, "states"), i, state) {
		/* Threads wait for a CPU where they run, so that would only say it all again. */
		if (g_str_equal(get_string(state, "state"), "runnable") && i > 0)
			continue;
		judged &= !g_str_equal(
			get_string(json_array_get(json_object_get(state, "functions"), 0),
				   "verdict"),
			"unknown");
		for (size_t j = 0; j < G_N_ELEMENTS(tables); j++)
			changed |= print_table(&canvas, state, &tables[j],
					       i == 0 && j == 0 ? MAX_NOISE_ROWS : 0);
	}
	canvas_end_line(&canvas);
	if (!changed)
		canvas_paragraph(&canvas, STYLE_STRONG, "No function changed beyond the noise.");
	canvas_paragraph(&canvas, STYLE_FAINT,
			 judged ? "Noise is the most that sampling alone is likely to change a "
				  "figure. Longer periods lower it."
				: "Noise is unknown, because a profile has no sample counts.");
}

void render_diff_csv(const json_t *diff, const struct render_options *options G_GNUC_UNUSED,
		     FILE *out)
{
	static const char *const columns[] = {
		"module",  "name",	   "base_percent", "percent", "change", "noise",
		"verdict", "base_samples", "samples",	   "frames",  NULL,
	};
	const json_t *state, *row;
	size_t i, k;

	csv_print_headings(out, "section,measure,state", columns);
	json_array_foreach(json_object_get(diff, "states"), i, state) {
		g_autofree char *kind = g_strdup_printf("%s,%s", get_string(diff, "measure"),
							get_string(state, "state"));

		fprintf(out, "states,%s", kind);
		csv_end_record(out, state, columns);
		for (size_t j = 0; j < G_N_ELEMENTS(tables); j++) {
			json_array_foreach(json_object_get(state, tables[j].key), k, row) {
				fprintf(out, "%s,%s", tables[j].key, kind);
				csv_end_record(out, row, columns);
			}
		}
	}
}
