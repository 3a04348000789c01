#include "client/render/processes.h"

#include "client/render/csv.h"
#include "client/render/fleet.h"
#include "client/render/limits.h"
#include "client/render/period.h"
#include "client/render/text.h"

#include <string.h>

#define LABEL_COLUMN 8
#define CPU_WIDTH 6
#define MAX_UNIT_WIDTH 16

struct table {
	struct canvas *canvas;
	const json_t *list;
	const char
		*third_key; /* the figure beside Running; the one sorted by, if that is another */
	const char *third_heading;
	GDateTime *last_day; /* NULL without a period, and then no row has times of day */
	size_t pid_width;
	size_t time_width;
	size_t start_width;
	size_t end_width;
	size_t unit_width; /* 0 if no process has one */
};

static char *format_unit(const json_t *process)
{
	const char *unit = get_string(process, "unit"),
		   *container = get_string(process, "container");

	if (*container)
		return g_strndup(container, SHORT_CONTAINER_ID);
	return g_strndup(
		unit, strlen(unit) - (g_str_has_suffix(unit, ".service") ? strlen(".service") : 0));
}

/* A long directory would leave no room for the arguments, which tell processes apart. */
char *process_format_command(const json_t *process)
{
	const char *line = get_string(process, "cmdline"), *comm = get_string(process, "comm");
	const char *slash = *line == '/' ? memrchr(line, '/', strcspn(line, " ")) : NULL;

	if (!*line)
		return g_strdup(comm);
	line = slash ? slash + 1 : line;
	return strstr(line, comm) ? g_strdup(line) : g_strdup_printf("{%s} %s", comm, line);
}

/* The time of day, with the date unless within a day of the period's end. NULL if unknown. */
static char *format_instant(const struct table *table, const json_t *process, const char *key)
{
	g_autoptr(GDateTime) time = table->last_day ? get_local_time(process, key) : NULL;

	if (!time)
		return NULL;

	bool recent = llabs(g_date_time_difference(table->last_day, time)) < G_TIME_SPAN_DAY;

	return g_date_time_format(time, recent ? "%T" : "%b %d %R");
}

static char *format_start(const struct table *table, const json_t *process)
{
	return format_instant(table, process, "started") ?: g_strdup("?");
}

static char *format_end(const struct table *table, const json_t *process)
{
	g_autofree char *time = format_instant(table, process, "ended");

	if (get_flag(process, "exited"))
		return g_strdup(time ?: "exited");
	if (time)
		return g_strconcat("exec ", time, NULL);
	if (get_flag(process, "replaced"))
		return g_strdup("exec'd");
	return g_strdup(get_flag(process, "gone") ? "gone" : "-");
}

static void choose_third_figure(struct table *table)
{
	static const char *const figures[][3] = {
		{"blocked", "blocked_ns", "Blocked"}, {"time", "blocked_ns", "Blocked"},
		{"waiting", "waiting_ns", "Waiting"}, {"spinning", "spinning_ns", "Spinning"},
		{"samples", "samples", "Samples"},
	};
	const json_t *totals = json_object_get(table->list, "totals");
	const char *sort = get_string(table->list, "sort");

	if (!get_integer(totals, "running_ns") && !get_integer(totals, "runnable_ns"))
		sort = get_integer(totals, "blocked_ns") ? "blocked" : "samples";
	table->third_key = "runnable_ns";
	table->third_heading = "Runnable";
	for (size_t i = 0; i < G_N_ELEMENTS(figures); i++) {
		if (g_str_equal(sort, figures[i][0])) {
			table->third_key = figures[i][1];
			table->third_heading = figures[i][2];
		}
	}
}

static void lay_out(struct table *table)
{
	const json_t *totals = json_object_get(table->list, "totals"), *process;
	size_t i;

	choose_third_figure(table);

	double most_ns =
		MAX(get_number(totals, "running_ns"), get_number(totals, table->third_key));

	table->time_width = MAX(g_snprintf(NULL, 0, "%.2fs", most_ns / 1e9), 8);
	table->pid_width = strlen("PID");
	table->start_width = strlen("Started");
	table->end_width = strlen("Ended");
	json_array_foreach(json_object_get(table->list, "processes"), i, process) {
		g_autofree char *unit = format_unit(process);
		g_autofree char *start = format_start(table, process);
		g_autofree char *end = format_end(table, process);
		size_t pid_width = g_snprintf(NULL, 0, "%lld", get_integer(process, "pid"));
		size_t unit_width = CLAMP(canvas_measure(unit), strlen("Unit"), MAX_UNIT_WIDTH);

		table->pid_width = MAX(table->pid_width, pid_width);
		table->start_width = MAX(table->start_width, canvas_measure(start));
		table->end_width = MAX(table->end_width, canvas_measure(end));
		if (*unit)
			table->unit_width = MAX(table->unit_width, unit_width);
	}
}

static void put_figure(const struct table *table, const json_t *row, const char *key)
{
	double value = get_number(row, key);
	g_autofree char *seconds = text_format_seconds(&(struct page){.decimals = 2}, value);

	if (g_str_equal(key, "samples"))
		canvas_cell(table->canvas, STYLE_PLAIN, table->time_width, "%.0f", value);
	else
		canvas_cell(table->canvas, STYLE_PLAIN, table->time_width, "%s", seconds);
}

static void put_usage(const struct table *table, const json_t *row)
{
	double percent = get_number(row, "cpu_percent");

	if (table->last_day)
		canvas_cell(table->canvas, text_heat(percent), CPU_WIDTH, "%.1f", percent);
	put_figure(table, row, "running_ns");
	put_figure(table, row, table->third_key);
}

static void end_with_names(const struct table *table, enum style style, const char *unit,
			   const char *command)
{
	struct canvas *canvas = table->canvas;
	size_t column = canvas->column;

	if (table->unit_width) {
		canvas_put_cut(canvas, style, unit, table->unit_width);
		canvas_move_to(canvas, column + table->unit_width + CANVAS_GAP);
	}
	canvas_put_cut(canvas, style, command, canvas_room(canvas, 0));
	canvas_end_line(canvas);
}

static void print_headings(const struct table *table)
{
	struct canvas *canvas = table->canvas;

	canvas_cell(canvas, STYLE_FAINT, table->pid_width, "PID");
	if (table->last_day)
		canvas_cell(canvas, STYLE_FAINT, CPU_WIDTH, "%% CPU");
	canvas_cell(canvas, STYLE_FAINT, table->time_width, "Running");
	canvas_cell(canvas, STYLE_FAINT, table->time_width, "%s", table->third_heading);
	if (table->last_day) {
		canvas_cell(canvas, STYLE_FAINT, table->start_width, "Started");
		canvas_cell(canvas, STYLE_FAINT, table->end_width, "Ended");
	}
	end_with_names(table, STYLE_FAINT, "Unit", "Command");
}

static void print_process(const struct table *table, const json_t *process)
{
	g_autofree char *unit = format_unit(process);
	g_autofree char *command = process_format_command(process);

	canvas_cell(table->canvas, STYLE_STRONG, table->pid_width, "%lld",
		    get_integer(process, "pid"));
	put_usage(table, process);
	if (table->last_day) {
		g_autofree char *start = format_start(table, process);
		g_autofree char *end = format_end(table, process);

		canvas_cell(table->canvas, STYLE_PLAIN, table->start_width, "%s", start);
		canvas_cell(table->canvas, STYLE_PLAIN, table->end_width, "%s", end);
	}
	end_with_names(table, STYLE_PLAIN, *unit ? unit : "-", command);
}

static void print_sum(const struct table *table, const char *key, const char *remark)
{
	const json_t *sum = json_object_get(table->list, key);
	g_autofree char *count =
		text_format_count(get_integer(sum, "n_processes"), "process", "processes");

	if (!sum)
		return;
	canvas_skip(table->canvas, table->pid_width + CANVAS_GAP);
	put_usage(table, sum);
	canvas_printf(table->canvas, STYLE_FAINT, "%s %s", count, remark);
	canvas_end_line(table->canvas);
}

void render_processes_text(const json_t *list, const struct render_options *options, FILE *out)
{
	const json_t *window = json_object_get(list, "window"), *process;
	g_autoptr(GDateTime) until = get_local_time(window, "until");
	struct canvas canvas = text_make_canvas(options, out);
	struct table table = {.canvas = &canvas, .list = list, .last_day = until};
	size_t i;

	if (json_object_get(list, "fleet")) {
		render_hosts_text(list, options, out);
		return;
	}
	lay_out(&table);
	period_print(&canvas, window, LABEL_COLUMN);
	limits_print_export(&canvas, list, "Saved", LABEL_COLUMN);
	limits_print_pruning(&canvas, list, LABEL_COLUMN);
	limits_print_exclusions(&canvas, list, LABEL_COLUMN);
	if (until)
		canvas_end_line(&canvas);
	print_headings(&table);
	json_array_foreach(json_object_get(list, "processes"), i, process)
		print_process(&table, process);
	print_sum(&table, "omitted", "not shown; --top N|all lists more");
	print_sum(&table, "totals", "in all");
}

void render_processes_csv(const json_t *list, const struct render_options *options, FILE *out)
{
	static const char *const columns[] = {
		"comm",	       "started",    "exited",	    "replaced",	  "n_threads",
		"cpu_percent", "running_ns", "runnable_ns", "blocked_ns", "spinning_ns",
		"waiting_ns",  "samples",    "unit",	    "container",  "cgroup",
		"exe",	       "cmdline",    "ended",	    "gone",	  NULL,
	};
	const json_t *process;
	size_t i;

	if (json_object_get(list, "fleet")) {
		render_hosts_csv(list, options, out);
		return;
	}
	csv_print_headings(out, "pid", columns);
	json_array_foreach(json_object_get(list, "processes"), i, process) {
		fprintf(out, "%lld", get_integer(process, "pid"));
		csv_end_record(out, process, columns);
	}
}
