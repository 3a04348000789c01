/* Thread Summary: a line of figures for each thread, and under it where the thread mostly is. */
#include "client/render/text.h"

#include <string.h>

#define MIN_NAME_WIDTH 12
#define MIN_PLACE_WIDTH 24
#define SHARE_WIDTH 7

/* The lesser of a thread's two states gets a line if it has this share of the thread's time. */
#define NOTABLE_RUNNING_PERCENT 1.0
#define NOTABLE_BLOCKED_PERCENT 10.0

struct layout {
	const char *heading;	/* of the names */
	const char *id_heading; /* NULL if rows have no ID */
	bool by_thread;
	bool show_pid;
	bool show_cpu; /* else each row's share of the report */
	size_t id_width;
	size_t name_width;
};

struct label {
	char *name;
	bool is_command_line; /* so its start matters most, unlike a name's or a title's */
	char count[40];	      /* of a group's members; it outlasts the name when room is short */
};

static json_int_t row_id(const struct layout *layout, const struct report_row *row)
{
	return layout->by_thread ? get_integer(row->thread, "tid")
				 : get_integer(row->process, "pid");
}

/* Among many processes, arguments and titles tell those of one program apart. May be NULL. */
static const char *find_command_line(const struct report_row *row)
{
	const char *line = get_string(row->process, "cmdline"),
		   *name = get_string(row->thread, "name");
	const char *slash = memrchr(line, '/', strcspn(line, " "));

	line = slash ? slash + 1 : line;
	return *name && g_str_has_prefix(line, name) ? line : NULL;
}

static char *format_thread(const struct page *page, const struct report_row *row)
{
	const char *name = get_string(row->thread, "name"),
		   *comm = get_string(row->process, "comm");
	const char *routine = get_string(row->thread, "start_routine");
	bool several = get_integer(page->totals, "n_processes") > 1;
	GString *text = g_string_new(NULL);

	if (several && *comm && !g_str_equal(comm, name))
		g_string_printf(text, "%s/", comm);
	g_string_append(text, name);
	if (*routine && !g_str_equal(routine, name) && get_integer(row->thread, "tid") &&
	    !(several && g_str_equal(routine, "main")))
		g_string_append_printf(text, "@%s", routine);
	return g_string_free(text, false);
}

static struct label label_row(const struct page *page, const struct layout *layout,
			      const struct report_row *row)
{
	json_int_t n_threads = get_integer(row->thread, "n_threads");
	json_int_t n_processes = get_integer(row->thread, "n_processes");
	json_int_t pid = get_integer(row->process, "pid");
	bool is_process = pid && layout->id_heading && row_id(layout, row) == pid;
	const char *line = is_process && get_integer(page->totals, "n_processes") > 1
				   ? find_command_line(row)
				   : NULL;
	bool is_title = line && line[strlen(get_string(row->thread, "name"))] == ':';
	struct label label = {.is_command_line = line && !is_title};

	if (line || !layout->by_thread)
		label.name = g_strdup(line ?: get_string(row->thread, "name"));
	else
		label.name = format_thread(page, row);
	/* There the counts are of names. */
	if (json_object_get(page->report, "fleet"))
		return label;
	if (n_threads > 1 && layout->by_thread)
		g_snprintf(label.count, sizeof(label.count), " (%lld idle)", n_threads);
	else if (n_processes > 1)
		g_snprintf(label.count, sizeof(label.count), " (%lld processes)", n_processes);
	else if (n_threads > 1)
		g_snprintf(label.count, sizeof(label.count), " (%lld threads)", n_threads);
	return label;
}

static void put_label(struct canvas *canvas, const struct label *label, size_t width)
{
	size_t least = canvas_measure(label->name);
	const char *count =
		MIN(least, MIN_NAME_WIDTH / 2) + strlen(label->count) <= width ? label->count : "";

	if (label->is_command_line)
		canvas_put_cut(canvas, STYLE_STRONG, label->name, width - strlen(count));
	else
		canvas_put_name(canvas, STYLE_STRONG, label->name, width - strlen(count));
	canvas_put(canvas, STYLE_PLAIN, count);
}

static void choose_headings(const struct page *page, struct layout *layout)
{
	static const char *const headings[][3] = {
		{"thread", "Thread", "TID"},
		{"process", "Process", "PID"},
		{"comm", "Command"},
		{"title", "Title"},
		{"unit", "Unit"},
		{"service", "Service"},
	};
	const char *grouping = get_string(page->options, "group_by");

	layout->by_thread = g_str_equal(grouping, "thread");
	layout->heading = "Threads";
	for (size_t i = 0; i < G_N_ELEMENTS(headings); i++) {
		if (g_str_equal(grouping, headings[i][0])) {
			layout->heading = headings[i][1];
			layout->id_heading = headings[i][2];
		}
	}
}

static struct layout lay_out(const struct page *page, const GArray *rows)
{
	struct layout layout = {
		.show_cpu = json_object_get(page->totals, "cpu_percent"),
		.name_width = MIN_NAME_WIDTH,
	};
	json_int_t highest_id = 0;

	choose_headings(page, &layout);
	for (guint i = 0; i < rows->len; i++) {
		const struct report_row *row = &g_array_index(rows, struct report_row, i);
		json_int_t pid = get_integer(row->process, "pid"), id = row_id(&layout, row);
		struct label label = label_row(page, &layout, row);
		size_t width = canvas_measure(label.name) + strlen(label.count);

		highest_id = MAX(highest_id, MAX(id, pid));
		layout.show_pid |= layout.by_thread && pid && pid != id &&
				   get_integer(page->totals, "n_processes") > 1;
		layout.name_width = MAX(layout.name_width, width);
		g_free(label.name);
	}
	if (highest_id == 0)
		layout.id_heading = NULL;
	layout.id_width = MAX(g_snprintf(NULL, 0, "%lld", highest_id), 3);

	size_t ids = (layout.show_pid + !!layout.id_heading) * (layout.id_width + CANVAS_GAP);
	size_t room = canvas_room(page->canvas, ids + SHARE_WIDTH + CANVAS_GAP +
							text_times_width(page, RUNNABLE_APART));

	layout.name_width = MIN(layout.name_width, MAX(room, MIN_NAME_WIDTH));
	return layout;
}

static void put_id(const struct page *page, const struct layout *layout, json_int_t id)
{
	if (id)
		canvas_cell(page->canvas, STYLE_PLAIN, layout->id_width, "%lld", id);
	else
		canvas_skip(page->canvas, layout->id_width + CANVAS_GAP);
}

/* Returns the column of the name. */
static size_t print_figures(const struct page *page, const struct layout *layout,
			    const struct label *label, const struct report_row *row)
{
	struct canvas *canvas = page->canvas;
	double share =
		get_number(row->thread, layout->show_cpu ? "cpu_percent" : "percent_of_report");

	if (layout->show_pid)
		put_id(page, layout, get_integer(row->process, "pid"));
	if (layout->id_heading)
		put_id(page, layout, row_id(layout, row));

	size_t name_column = canvas->column;

	put_label(canvas, label, layout->name_width);
	canvas_move_to(canvas, name_column + layout->name_width + CANVAS_GAP);
	canvas_cell(canvas, text_heat(share), SHARE_WIDTH, "%.1f", share);
	text_put_times(page, row->thread, RUNNABLE_APART);
	canvas_end_line(canvas);
	return name_column;
}

static void print_places(const struct page *page, size_t column, enum style style,
			 const char *label, const json_t *places)
{
	struct canvas *canvas = page->canvas;
	const json_t *place;
	size_t i;

	if (json_array_size(places) == 0)
		return;
	canvas_move_to(canvas, column + CANVAS_GAP);
	canvas_put(canvas, style, label);
	json_array_foreach(places, i, place) {
		g_autofree char *text = text_format_place(place, i == 0);
		size_t room = canvas_room(canvas, strlen(", 100% "));

		if (i > 0 && (get_number(place, "percent") < 1 ||
			      room < MIN(canvas_measure(text), MIN_PLACE_WIDTH)))
			break;
		canvas_printf(canvas, STYLE_FAINT, i ? ", %.0f%% " : " %3.0f%% ",
			      get_number(place, "percent"));
		canvas_put_name(canvas, STYLE_PLAIN, text, canvas_room(canvas, 0));
	}
	canvas_end_line(canvas);
}

static void print_stuck_now(const struct page *page, size_t column, const json_t *present)
{
	g_autofree char *doing = text_format_present(present);
	g_autofree char *text = g_strdup_printf("%s, in %s", doing, get_string(present, "caller"));

	canvas_move_to(page->canvas, column + CANVAS_GAP);
	canvas_put(page->canvas, STYLE_HOT, "now");
	canvas_skip(page->canvas, 1);
	canvas_paragraph(page->canvas, STYLE_PLAIN, text);
}

static void print_row(const struct page *page, const struct layout *layout,
		      const struct report_row *row)
{
	struct label label = label_row(page, layout, row);
	size_t column = print_figures(page, layout, &label, row);
	double running = get_number(row->thread, "running_ns");
	double blocked = get_number(row->thread, "blocked_ns");
	double total = running + blocked + get_number(row->thread, "runnable_ns");
	const json_t *stuck_now = json_object_get(row->thread, "stuck_now");

	g_free(label.name);
	/* Even a little running comes first: it is what the thread does when it does anything. */
	if (running >= blocked || running * 100 >= total * NOTABLE_RUNNING_PERCENT ||
	    get_number(row->thread, "cpu_percent") >= NOTABLE_RUNNING_PERCENT)
		print_places(page, column, STYLE_RUNNING, "running",
			     json_object_get(row->thread, "running_in"));
	if (stuck_now)
		print_stuck_now(page, column, stuck_now);
	else if (blocked >= running || blocked * 100 >= total * NOTABLE_BLOCKED_PERCENT)
		print_places(page, column, STYLE_BLOCKED, "blocked",
			     json_object_get(row->thread, "blocked_in"));
}

static void print_omitted(const struct page *page, const struct layout *layout)
{
	const json_t *omitted = json_object_get(page->report, "omitted");
	bool several = get_integer(page->totals, "n_processes") > 1;

	if (!omitted)
		return;

	g_autofree char *name =
		text_format_count(get_integer(omitted, layout->by_thread ? "n_threads" : "n_rows"),
				  "other", "others");
	size_t column = print_figures(page, layout, &(struct label){name},
				      &(struct report_row){NULL, omitted});

	if (several && get_integer(omitted, "running_ns") > 0)
		print_places(page, column, STYLE_RUNNING, "running",
			     json_object_get(omitted, "commands"));
	else if (get_number(omitted, "running_ns") * 100 >
		 get_number(page->totals, "running_ns") * NOTABLE_RUNNING_PERCENT)
		print_places(page, column, STYLE_RUNNING, "running",
			     json_object_get(omitted, "running_in"));
	canvas_printf(page->canvas, STYLE_FAINT, "--threads N|all lists more%s.",
		      !layout->by_thread ? ""
		      : several		 ? "; --group-by comm sums them by command"
					 : "; --group-by thread-name sums them by name");
	canvas_end_line(page->canvas);
}

static void print_headings(const struct page *page, const struct layout *layout)
{
	struct canvas *canvas = page->canvas;

	if (layout->show_pid)
		canvas_cell(canvas, STYLE_FAINT, layout->id_width, "PID");
	if (layout->id_heading)
		canvas_cell(canvas, STYLE_FAINT, layout->id_width, "%s", layout->id_heading);
	canvas_put(canvas, STYLE_FAINT, layout->heading);
	canvas_skip(canvas, layout->name_width - strlen(layout->heading) + CANVAS_GAP);
	canvas_cell(canvas, STYLE_FAINT, SHARE_WIDTH, layout->show_cpu ? "%% CPU" : "%% Total");
	text_put_time_headings(page, RUNNABLE_APART);
	canvas_end_line(canvas);
}

void text_print_threads(const struct page *page, const GArray *rows)
{
	struct layout layout = lay_out(page, rows);

	canvas_title(page->canvas, "Thread Summary");
	if (rows->len == 0) {
		canvas_paragraph(page->canvas, STYLE_PLAIN,
				 "No thread spent time in the period and states chosen.");
		return;
	}
	print_headings(page, &layout);
	for (guint i = 0; i < rows->len; i++)
		print_row(page, &layout, &g_array_index(rows, struct report_row, i));
	print_omitted(page, &layout);
}
