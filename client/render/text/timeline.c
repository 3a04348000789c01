/* Sparklines: the Timeline, and the line of the first screen that shows the recent past. */
#include "client/render/period.h"
#include "client/render/text.h"

#include <string.h>

#define MAX_MARKS 60
#define N_HEIGHTS 8
#define STATE_WIDTH 8
#define PEAK_WIDTH 6
#define MIN_NAME_WIDTH 12
#define MARKS_PER_TICK 15
#define RECENT_COLUMN 9
#define NOTABLE_PEAK 50
/* The recent line is scaled to its peak, but should not make a mountain of an idle process. */
#define RECENT_LEAST_SCALE 10

/* The first is for none at all. */
static const char *const unicode_marks[N_HEIGHTS + 1] = {"·", "▁", "▂", "▃", "▄",
							 "▅", "▆", "▇", "█"};
static const char *const ascii_marks[N_HEIGHTS + 1] = {"_", ".", ":", "-", "=", "+", "*", "#", "@"};

static size_t count_marks(const json_t *line)
{
	return MIN(json_array_size(json_object_get(line, "peaks")), MAX_MARKS);
}

/* The highest of the buckets under one mark; -1 if none of them was recorded. */
static json_int_t find_level(const json_t *peaks, size_t mark, size_t n_marks)
{
	size_t n_buckets = json_array_size(peaks);
	json_int_t level = -1;

	for (size_t i = mark * n_buckets / n_marks; i < (mark + 1) * n_buckets / n_marks; i++) {
		if (json_is_integer(json_array_get(peaks, i)))
			level = MAX(level, json_integer_value(json_array_get(peaks, i)));
	}
	return level;
}

static void put_marks(struct canvas *canvas, enum style style, const json_t *line,
		      json_int_t least_scale)
{
	const char *const *marks = canvas->unicode ? unicode_marks : ascii_marks;
	const json_t *peaks = json_object_get(line, "peaks");
	double scale = (double)MAX(get_integer(line, "peak_percent"), least_scale);

	for (size_t i = 0, n_marks = count_marks(line); i < n_marks; i++) {
		json_int_t level = find_level(peaks, i, n_marks);
		int height = (int)CLAMP((double)level / scale * N_HEIGHTS + 0.5, 1, N_HEIGHTS);

		if (level < 0)
			canvas_skip(canvas, 1);
		else
			canvas_put_mark(canvas, level ? style : STYLE_FAINT,
					marks[level ? height : 0]);
	}
}

/* Sets a '!' in @marks for each that covers a stall, and ends the string after the last. */
static void find_stall_marks(const json_t *line, char marks[MAX_MARKS + 1])
{
	const json_t *longest = json_object_get(line, "stalls_ms");
	size_t n_buckets = json_array_size(longest), n_marks = MIN(n_buckets, MAX_MARKS);

	memset(marks, ' ', MAX_MARKS);
	marks[MAX_MARKS] = '\0';
	for (size_t i = 0; i < n_buckets; i++) {
		if (json_integer_value(json_array_get(longest, i)) > 0)
			marks[i * n_marks / n_buckets] = '!';
	}
	g_strchomp(marks);
}

void text_print_stall_marks(struct canvas *canvas, const json_t *line, const char *legend)
{
	char marks[MAX_MARKS + 1];
	size_t column = canvas->column, width = canvas_measure(legend);

	find_stall_marks(line, marks);

	size_t n_blank = strspn(marks, " ");
	bool legend_leads = !*marks || width < n_blank;

	if (legend_leads)
		canvas_put(canvas, STYLE_PLAIN, legend);
	canvas_move_to(canvas, column + n_blank);
	canvas_put(canvas, STYLE_HOT, marks + n_blank);
	if (!legend_leads && *legend) {
		if (canvas_room(canvas, 1) < width)
			canvas_end_line(canvas);
		canvas_move_to(canvas, MAX(column, canvas->column + 1));
		canvas_put(canvas, STYLE_PLAIN, legend);
	}
	canvas_end_line(canvas);
}

/* Near a change of the clocks, a time of day may need its offset to be the only such time. */
static bool is_near_clock_change(GDateTime *time)
{
	g_autoptr(GDateTime) before = g_date_time_add_hours(time, -2);
	g_autoptr(GDateTime) after = g_date_time_add_hours(time, 2);

	return !before || !after ||
	       g_date_time_get_utc_offset(before) != g_date_time_get_utc_offset(after);
}

/* The options that select @line's spike, in whole seconds; NULL if it has none. */
static char *format_spike(const json_t *line)
{
	const json_t *spike = json_object_get(line, "spike");
	g_autoptr(GDateTime) since = get_local_time(spike, "since");
	g_autoptr(GDateTime) end = get_local_time(spike, "until");
	g_autoptr(GDateTime) until = end ? g_date_time_add(end, G_TIME_SPAN_SECOND - 1) : NULL;

	if (!since || !until)
		return NULL;

	bool exact = is_near_clock_change(since) || is_near_clock_change(until) ||
		     g_date_time_difference(until, since) > 22 * G_TIME_SPAN_HOUR;
	g_autofree char *from = g_date_time_format(since, exact ? "%FT%T%:z" : "%FT%T");
	g_autofree char *to = g_date_time_format(until, exact ? "%FT%T%:z" : "%T");

	return g_strdup_printf("--since %s --until %s", from, to);
}

/* Points at the spike of the marks above, which start at @column. */
static void print_spike(struct canvas *canvas, const json_t *line, size_t column)
{
	g_autofree char *options = format_spike(line);
	size_t n_buckets = json_array_size(json_object_get(line, "peaks"));
	size_t bucket = get_integer(json_object_get(line, "spike"), "bucket");

	if (!options || bucket >= n_buckets)
		return;
	column += bucket * count_marks(line) / n_buckets;

	size_t width = strlen(options) + 1;

	if (column + width < canvas->width || column < width) {
		canvas_move_to(canvas, column);
		canvas_put(canvas, STYLE_WARM, "^");
		if (canvas_room(canvas, 0) < width)
			canvas_end_line(canvas);
		canvas_move_to(canvas, MIN(column + strlen("^ "), canvas->width - strlen(options)));
		canvas_put(canvas, STYLE_STRONG, options);
	} else {
		canvas_move_to(canvas, column - width);
		canvas_put(canvas, STYLE_STRONG, options);
		canvas_put(canvas, STYLE_WARM, " ^");
	}
	canvas_end_line(canvas);
}

void text_print_recent(const struct page *page)
{
	const json_t *recent = json_object_get(page->report, "recent");
	struct canvas *canvas = page->canvas;
	double length_ns = get_number(recent, "bucket_ns") *
			   (double)json_array_size(json_object_get(recent, "peaks"));
	g_autofree char *length = period_format_length(length_ns);
	g_autofree char *legend = g_strdup_printf("CPU, last %s; peak %lld%%", length,
						  get_integer(recent, "peak_percent"));

	if (!recent)
		return;
	canvas_put(canvas, STYLE_FAINT, "Recent");
	canvas_move_to(canvas, RECENT_COLUMN);
	put_marks(canvas, STYLE_RUNNING, recent, RECENT_LEAST_SCALE);
	canvas_skip(canvas, 1);
	if (canvas_room(canvas, 0) < strlen(legend))
		canvas_printf(canvas, STYLE_PLAIN, "peak %lld%%",
			      get_integer(recent, "peak_percent"));
	else
		canvas_put(canvas, STYLE_PLAIN, legend);
	canvas_end_line(canvas);
	print_spike(canvas, recent, RECENT_COLUMN);
}

static void print_axis(struct canvas *canvas, const json_t *timeline, size_t column, size_t n_marks)
{
	g_autoptr(GDateTime) since = get_local_time(timeline, "since");
	g_autoptr(GDateTime) until = get_local_time(timeline, "until");
	GTimeSpan span = since && until ? g_date_time_difference(until, since) : 0;
	const char *format = span > G_TIME_SPAN_DAY ? "%b %d %H:%M" : "%T";

	for (size_t mark = 0; span > 0 && mark < n_marks; mark += MARKS_PER_TICK) {
		g_autoptr(GDateTime) time =
			g_date_time_add(since, span / (GTimeSpan)n_marks * (GTimeSpan)mark);
		g_autofree char *label = g_date_time_format(time, format);

		canvas_move_to(canvas, column + mark);
		canvas_printf(canvas, STYLE_FAINT, "|%s", label);
		if (span < 10 * G_TIME_SPAN_SECOND)
			canvas_printf(canvas, STYLE_FAINT, ".%d",
				      g_date_time_get_microsecond(time) / 100000);
	}
	canvas_move_to(canvas, column + n_marks);
	canvas_cell(canvas, STYLE_FAINT, PEAK_WIDTH, "Peak");
	canvas_end_line(canvas);
}

static void print_line(struct canvas *canvas, const char *state, const json_t *line, size_t column)
{
	bool running = g_str_equal(state, "running");
	bool asleep = g_str_equal(state, "blocked") || g_str_equal(state, "waiting");
	enum style style = running ? STYLE_RUNNING : asleep ? STYLE_BLOCKED : STYLE_WARM;

	canvas_move_to(canvas, column - STATE_WIDTH - 1);
	canvas_put_cut(canvas, style, state, STATE_WIDTH);
	canvas_move_to(canvas, column);
	put_marks(canvas, style, line, 100);
	canvas_cell(canvas, STYLE_PLAIN, PEAK_WIDTH, "%lld%%", get_integer(line, "peak_percent"));
	canvas_end_line(canvas);
}

static void print_stall_line(struct canvas *canvas, const json_t *owner, size_t column)
{
	if (!json_object_get(owner, "stalls_ms"))
		return;
	canvas_move_to(canvas, column - STATE_WIDTH - 1);
	canvas_put(canvas, STYLE_HOT, "stalls");
	canvas_move_to(canvas, column);
	text_print_stall_marks(canvas, owner, "");
}

static bool rows_show_all_stalls(const json_t *timeline)
{
	const json_t *row;
	size_t i;

	json_array_foreach(json_object_get(timeline, "threads"), i, row) {
		if (json_equal(json_object_get(row, "stalls_ms"),
			       json_object_get(timeline, "stalls_ms")))
			return true;
	}
	return false;
}

/* In a narrow terminal the name has a line of its own. */
static void put_name(struct canvas *canvas, const char *name, size_t column)
{
	size_t room = column - STATE_WIDTH - CANVAS_GAP;

	canvas_put_cut(canvas, STYLE_STRONG, name, room < MIN_NAME_WIDTH ? canvas->width : room);
	if (room < MIN_NAME_WIDTH)
		canvas_end_line(canvas);
}

/* A spike of blocked time is only a thread's rest, and one within that of all threads is known. */
static bool has_own_spike(const json_t *line, const json_t *total)
{
	const json_t *own = json_object_get(line, "spike"),
		     *known = json_object_get(total, "spike");
	bool within = strcmp(get_string(own, "since"), get_string(known, "since")) >= 0 &&
		      strcmp(get_string(own, "until"), get_string(known, "until")) <= 0;

	return !within && !g_str_equal(get_string(line, "state"), "blocked") &&
	       (!total || get_integer(line, "peak_percent") >= NOTABLE_PEAK);
}

/* @total is the line of all threads, if that was printed. */
static void print_row(struct canvas *canvas, const json_t *row, const json_t *total, size_t column)
{
	json_int_t id = get_integer(row, "tid") ?: get_integer(row, "pid");
	g_autoptr(GString) name = g_string_new(NULL);
	const json_t *line;
	size_t i;

	if (id)
		g_string_printf(name, "%lld ", id);
	g_string_append(name, get_string(row, "name"));
	if (get_integer(row, "n_threads") > 1)
		g_string_append_printf(name, " (%lld)", get_integer(row, "n_threads"));
	json_array_foreach(json_object_get(row, "states"), i, line) {
		const char *state = get_string(line, "state");

		/* Every thread waits a moment for a CPU when it wakes. */
		if (g_str_equal(state, "runnable") && get_integer(line, "peak_percent") <= 1 &&
		    i > 0)
			continue;
		if (i == 0)
			put_name(canvas, name->str, column);
		print_line(canvas, state, line, column);
		if (has_own_spike(line, total))
			print_spike(canvas, line, column);
	}
	print_stall_line(canvas, row, column);
}

/* That is news only if it was asked for by name. */
static void print_absence(const struct page *page)
{
	if (!report_has_section(page->report, "timeline") ||
	    report_has_section(page->report, "threads") || get_flag(page->options, "brief"))
		return;
	canvas_end_line(page->canvas);
	canvas_paragraph(
		page->canvas, STYLE_PLAIN,
		"This profile has no timeline. Of files, only those of export --format profd do.");
}

void text_print_timeline(const struct page *page)
{
	const json_t *timeline = json_object_get(page->report, "timeline"), *row;
	bool several = get_integer(page->totals, "n_threads") > 1;
	const json_t *total = several ? json_object_get(timeline, "running") : NULL;
	const json_t *rows = json_object_get(timeline, "threads");
	const json_t *first = json_array_get(json_object_get(json_array_get(rows, 0), "states"), 0);
	struct canvas *canvas = page->canvas;
	size_t column = MIN(canvas->width - MAX_MARKS - PEAK_WIDTH, 48), i;
	double bucket_ns = get_number(timeline, "bucket_ns");
	g_autofree char *bucket = period_format_length(bucket_ns);
	g_autofree char *footer = g_strdup_printf(
		"A mark is %s%s. %s is 100%% of a thread's time, or the line's peak if more.",
		bucket_ns > 1.5e9 ? "the peak second in " : "", bucket,
		canvas->unicode ? "A full one" : "The top of _.:-=+*#@");

	if (!timeline) {
		print_absence(page);
		return;
	}
	canvas_end_line(canvas);
	canvas_put(canvas, STYLE_STRONG, "Timeline");
	print_axis(canvas, timeline, column, count_marks(total ?: first));
	if (total) {
		put_name(canvas, "All threads", column);
		print_line(canvas, "running", total, column);
		print_spike(canvas, total, column);
		if (!rows_show_all_stalls(timeline))
			print_stall_line(canvas, timeline, column);
	}
	json_array_foreach(rows, i, row)
		print_row(canvas, row, total, column);
	canvas_paragraph(canvas, STYLE_FAINT, footer);
}
