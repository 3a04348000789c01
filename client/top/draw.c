#include "client/top/draw.h"

#include "client/render/period.h"
#include "client/render/text.h"
#include "client/top/pen.h"
#include "daemon/profile/duration.h"

#include <curses.h>

#define MIN_PATH_WIDTH 20
#define COLUMNS_FOR_LONG_KEYS 100
#define SLOW_S 2

/* The least height of a screen that has each part. */
#define LINES_FOR_TITLE 2
#define LINES_FOR_KEYS 3
#define LINES_FOR_HEADINGS 5
#define LINES_FOR_SUMMARY 8
#define LINES_FOR_DETAILS 14
#define DETAIL_LINES 4

static const char *const help[][2] = {
	{"Up Down j k", "select a row; PgUp, PgDn, Home and End go further"},
	{"Enter Right", "open it: process > thread > function > caller > its caller"},
	{"Left Esc", "go back"},
	{"/", "keep the rows that contain what you type; Esc clears it"},
	{"s", "sort by the next key; \"busy\" puts what is stuck first"},
	{"t", "count only running, runnable or blocked time, or all again"},
	{"+ -", "lengthen or shorten the window"},
	{"p Space", "pause: every level then shows the same period"},
	{"q Ctrl-C", "quit"},
	{"", ""},
	{"Running", "time on a CPU; % CPU is 100 for one whole CPU"},
	{"Runnable", "time that it wanted a CPU and had none"},
	{"Blocked", "time asleep, summed over threads; ! marks what is stuck now"},
	{"% Self", "time in the function itself, which its three times divide"},
	{"% Total", "time in the function and in all that it calls"},
	{"% Share", "the part of a function's total that came through this caller"},
};

static void draw_help(struct top_model *model)
{
	int room = MAX(LINES - 1, 1), count = G_N_ELEMENTS(help);
	struct pen pen = pen_start(0, true);

	pen_printf(&pen, INK_STRONG, "Help: Up and Down scroll, any other key returns");
	model->help_line = MIN(model->help_line, MAX(count - room, 0));
	for (int i = model->help_line; i < count; i++) {
		pen = (struct pen){i - model->help_line + 1, 1};
		pen_printf(&pen, INK_STRONG, "%-13s", help[i][0]);
		pen_printf(&pen, INK_PLAIN, "%s", help[i][1]);
	}
}

static char *format_period(const struct top_model *model)
{
	const json_t *window = json_object_get(top_model_page(model)->report, "window");
	g_autoptr(GDateTime) until = get_local_time(window, "until");
	g_autofree char *end =
		until ? g_date_time_format(until, model->is_live ? "%T" : "%F %T") : NULL;
	g_autofree char *length = duration_format(
		model->is_live ? model->last_ns : (uint64_t)get_integer(window, "duration_ns"));
	GString *text = g_string_new(NULL);

	if (model->origin)
		g_string_printf(text, "%s  ", model->origin);
	if (model->is_live)
		g_string_append(text, top_model_slides(model) ? "last " : "PAUSED  ");
	if (model->is_live || end)
		g_string_append(text, length);
	if (model->is_live && end &&
	    get_number(window, "duration_ns") < 0.9 * (double)model->last_ns)
		g_string_append_printf(text, " (has %.1f s)",
				       get_number(window, "duration_ns") / 1e9);
	if (end)
		g_string_append_printf(text, " to %s", end);
	return g_strchomp(g_string_free(text, false));
}

/* The titles of the pages, less the first ones if they do not fit. */
static char *format_path(const struct top_model *model, int width)
{
	GString *path = g_string_new(top_model_page(model)->title);

	for (guint i = model->pages->len - 1; i > 0; i--) {
		const struct top_page *page = model->pages->pdata[i - 1];
		const char *arrow = page->subject.level == LEVEL_CALLERS ? " < " : " > ";

		if (pen_measure(path->str) + pen_measure(page->title) + 3 + (i > 1 ? 6 : 0) >
		    width) {
			if (pen_measure(path->str) + 6 <= width)
				g_string_prepend(g_string_prepend(path, arrow), "...");
			break;
		}
		g_string_prepend(g_string_prepend(path, arrow), page->title);
	}
	return g_string_free(path, false);
}

static void draw_title(const struct top_model *model)
{
	struct pen pen = pen_start(0, true);
	g_autofree char *period = format_period(model);
	int period_column = COLS - pen_measure(period);
	bool has_period = period_column >= MIN_PATH_WIDTH;
	int width = has_period ? period_column - 2 : COLS;
	g_autofree char *path = format_path(model, width);

	pen_put_name(&pen, INK_STRONG, path, width);
	pen.column = period_column;
	if (has_period)
		pen_printf(&pen, INK_PLAIN, "%s", period);
}

static void put_times(struct pen *pen, const json_t *times)
{
	static const char *const states[][2] = {
		{"running_ns", "running"}, {"runnable_ns", "runnable"}, {"blocked_ns", "blocked"}};

	for (size_t i = 0; i < G_N_ELEMENTS(states); i++)
		pen_printf(pen, INK_RUNNING + i, "%.2fs %s  ",
			   get_number(times, states[i][0]) / 1e9, states[i][1]);
}

static void put_count(struct pen *pen, json_int_t count, const char *one, const char *many)
{
	g_autofree char *text = text_format_count(count, one, many);

	pen_printf(pen, INK_PLAIN, "%s  ", text);
}

/* What the figures leave out comes first, where a narrow screen keeps it. */
static void put_caveats(struct pen *pen, const struct top_page *page)
{
	json_int_t lost = get_integer(json_object_get(page->report, "quality"), "lost");
	json_int_t omitted = get_integer(json_object_get(page->report, "omitted"), "n_rows");

	for (enum thread_state state = 0; state < N_THREAD_STATES; state++) {
		if (page->states & 1U << state)
			pen_printf(pen, INK_STRONG, "[%s only]  ", thread_state_name(state));
	}
	if (json_object_get(page->report, "pruning"))
		pen_printf(pen, INK_STRONG, "[--focus or --skip]  ");
	if (json_object_get(page->report, "exported_with"))
		pen_printf(pen, INK_STRONG, "[saved with %s]  ",
			   get_string(page->report, "exported_with"));
	if (lost)
		pen_printf(pen, INK_ALARM, "%lld samples lost  ", lost);
	if (json_array_size(json_object_get(json_object_get(page->report, "window"), "gaps")))
		pen_printf(pen, INK_RUNNABLE, "partly recorded  ");
	if (omitted)
		pen_printf(pen, INK_RUNNABLE, "%lld not listed  ", omitted);
}

static void draw_summary(const struct top_page *page, int line)
{
	const json_t *totals = json_object_get(page->report, "totals");
	bool counts_only = get_flag(json_object_get(page->report, "quality"), "counts_only");
	enum top_level level = page->subject.level;
	struct pen pen = {line, 1};

	put_caveats(&pen, page);
	if (!page->report)
		return;
	if (level >= LEVEL_FUNCTIONS)
		totals = top_find_thread(page->report, &page->subject);
	if (level == LEVEL_CALLERS) {
		const json_t *node = top_find_function(totals, page->function);

		pen_printf(
			&pen, INK_PLAIN,
			"Callers of %.1f%% of the time: %.1f%% running, %.1f%% runnable or blocked",
			get_number(node, "percent"), get_number(node, "running_percent"),
			get_number(node, "blocked_percent"));
		return;
	}
	if (level == LEVEL_PROCESSES)
		put_count(&pen, get_integer(totals, "n_processes"), "process", "processes");
	put_count(&pen, get_integer(totals, "n_threads"), "thread", "threads");
	if (!counts_only)
		put_times(&pen, totals);
	if (get_integer(totals, "samples") && (counts_only || level != LEVEL_PROCESSES))
		put_count(&pen, get_integer(totals, "samples"), "sample", "samples");
}

/* A line of places, callers or callees, each with its share. */
static void draw_shares(int line, enum ink ink, const char *label, const json_t *items)
{
	struct pen pen = {line, 1};
	const json_t *item;
	size_t i;

	json_array_foreach(items, i, item) {
		g_autofree char *text = text_format_place(item, i == 0);

		if (top_function_is_root(item) || get_number(item, "percent") < 1)
			continue;
		if (pen.column > 1 && pen_room(&pen) < MIN(pen_measure(text), MIN_PATH_WIDTH) + 7)
			break;
		if (pen.column == 1)
			pen_printf(&pen, ink, "%-8s", label);
		else
			pen_printf(&pen, INK_FAINT, ", ");
		pen_printf(&pen, INK_FAINT, "%.0f%% ", get_number(item, "percent"));
		pen_put_name(&pen, INK_PLAIN, text, pen_room(&pen));
	}
}

static void draw_finding(const struct top_model *model, int line)
{
	const struct top_page *page = top_model_page(model);
	const struct top_row *row = top_model_row(model);
	bool of_row = row && page->subject.level == LEVEL_PROCESSES;
	unsigned int count;
	const json_t *finding = top_find_finding(
		page->report, of_row ? (uint32_t)row->figures[FIGURE_ID] : 0, &count);
	bool critical = g_str_equal(get_string(finding, "severity"), "critical");
	struct pen pen = {line, 1};

	if (!finding || !row)
		return;
	pen_printf(&pen, critical ? INK_ALARM : INK_RUNNABLE, "%s", get_string(finding, "kind"));
	if (count > 1)
		pen_printf(&pen, INK_FAINT, " (+%u more)", count - 1);
	pen_printf(&pen, INK_PLAIN, " %s", get_string(finding, "text"));
}

static void draw_details(const struct top_model *model, int line)
{
	const struct top_row *row = top_model_row(model);
	const json_t *item = row ? row->item : NULL, *now = json_object_get(item, "stuck_now");

	mvhline(line, 0, '-' | A_DIM, COLS);
	draw_finding(model, line + 3);
	if (top_model_page(model)->subject.level >= LEVEL_FUNCTIONS) {
		draw_shares(line + 1, INK_STRONG, "callers", json_object_get(item, "callers"));
		draw_shares(line + 2, INK_STRONG, "callees", json_object_get(item, "callees"));
		return;
	}
	draw_shares(line + 1, INK_RUNNING, "running", json_object_get(item, "running_in"));
	if (now) {
		g_autofree char *doing = text_format_present(now);
		struct pen pen = {line + 2, 1};

		pen_printf(&pen, INK_ALARM, "%-8s", "now");
		pen_printf(&pen, INK_PLAIN, "%s, in %s", doing, get_string(now, "caller"));
	} else {
		draw_shares(line + 2, INK_BLOCKED, "blocked", json_object_get(item, "blocked_in"));
	}
}

/* What the reader must know before trusting the table, or NULL. */
static char *format_status(const struct top_model *model)
{
	const struct top_page *page = top_model_page(model);
	const json_t *process = json_object_get(json_object_get(page->report, "totals"), "process");

	if (model->problem)
		return g_strdup_printf("Not updated, trying again: %s", model->problem);
	if (model->waited_s >= SLOW_S)
		return g_strdup_printf("Waiting for an answer, %d s so far", (int)model->waited_s);
	if (page->gone)
		return g_strdup_printf("This %s has exited%s",
				       page->subject.tid ? "thread" : "process",
				       page->report ? "; these are its last figures" : "");
	if (page->subject.level > LEVEL_PROCESSES && get_flag(process, "exited"))
		return g_strdup("This process has exited");
	return g_strdup(model->notice);
}

static void draw_empty(const struct top_model *model, int line)
{
	const struct top_page *page = top_model_page(model);
	const char *text = "Nothing here in this period";
	struct pen pen = {line, 1};

	if (!page->answered)
		text = model->problem ? "" : "Loading...";
	else if (page->rows->len)
		text = "No row matches the filter; Esc clears it";
	else if (page->states)
		text = "No time in this state; t shows the next";
	pen_printf(&pen, INK_FAINT, "%s", text);
}

static void put_key(struct pen *pen, const char *key, const char *action)
{
	if (pen_room(pen) < (int)strlen(key) + 1 + pen_measure(action))
		return;
	pen_printf(pen, INK_STRONG, "%s", key);
	pen_printf(pen, INK_PLAIN, " %s", action);
	pen->column += 2;
}

static void draw_keys(const struct top_model *model, int line)
{
	static const char *const below[] = {"threads", "functions", "callers", "callers"};
	static const char *const orders[N_ORDERS] = {"busy", "running", "runnable", "blocked",
						     "self", "total",	"name"};
	const struct top_page *page = top_model_page(model);
	bool by_share = page->subject.level == LEVEL_CALLERS && page->order == ORDER_BUSY;
	g_autofree char *sort =
		g_strconcat("sort:", by_share ? "share" : orders[page->order], NULL);
	struct pen pen = {line};

	if (model->edits_filter || page->filter->len) {
		pen_printf(&pen, INK_RUNNABLE, "/%s%s", page->filter->str,
			   model->edits_filter ? "_" : "");
		pen.column += 2;
		put_key(&pen, "Esc", "clear");
	}
	if (model->edits_filter)
		return put_key(&pen, "Enter", "keep");
	put_key(&pen, "q", "quit");
	put_key(&pen, "?", "help");
	put_key(&pen, "Enter", COLS < COLUMNS_FOR_LONG_KEYS ? "open" : below[page->subject.level]);
	if (model->pages->len > 1)
		put_key(&pen, "Left", "back");
	put_key(&pen, "s", sort);
	put_key(&pen, "/", "filter");
	put_key(&pen, "t", "state");
	if (model->is_live) {
		put_key(&pen, "p", top_model_slides(model) ? "pause" : "resume");
		put_key(&pen, "+-", "window");
	}
}

static void draw_page(struct top_model *model)
{
	const struct top_page *page = top_model_page(model);
	g_autofree char *status = format_status(model);
	bool with_headings = LINES >= LINES_FOR_HEADINGS;
	int top = 0, bottom = LINES;

	if (LINES >= LINES_FOR_TITLE) {
		draw_title(model);
		top++;
	}
	if (LINES >= LINES_FOR_SUMMARY)
		draw_summary(page, top++);
	if (LINES >= LINES_FOR_KEYS + (status != NULL))
		draw_keys(model, --bottom);
	if (status) {
		struct pen pen = {--bottom};

		pen_printf(&pen, INK_ALARM, "%s", status);
	}
	if (LINES >= LINES_FOR_DETAILS) {
		bottom -= DETAIL_LINES;
		draw_details(model, bottom);
	}
	if (bottom <= top)
		return;
	top_model_set_height(model, bottom - top - with_headings);
	if (page->shown->len)
		top_draw_table(model, top, with_headings);
	else
		draw_empty(model, top + with_headings);
}

void top_draw(struct top_model *model)
{
	erase();
	if (model->shows_help)
		draw_help(model);
	else
		draw_page(model);
	refresh();
}
