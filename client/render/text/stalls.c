/* Stalls: a row for each group of like ones, and the line of the first screen that counts them. */
#include "client/render/period.h"
#include "client/render/text.h"

#include "daemon/profile/duration.h"

#define COUNT_WIDTH 5
#define LENGTH_WIDTH 8
#define STATE_WIDTH 9
#define DETAIL_COLUMN 9
#define PATH_LINES 4
#define NOTABLE_RUNNABLE_SHARE 0.2

/* If a stall that anyone would notice could have gone unseen, the first screen says so. */
#define COARSE_NS (500 * NS_PER_MS)

static char *format_length(const json_t *object, const char *key)
{
	return duration_format(MAX(get_integer(object, key), 0));
}

/* To the millisecond, with the date if the period is long enough to need it. */
static char *format_instant(const struct page *page, const json_t *object, const char *key)
{
	g_autoptr(GDateTime) time = get_local_time(object, key);
	bool is_long = get_number(json_object_get(page->report, "window"), "duration_ns") > 432e11;
	g_autofree char *text = time ? g_date_time_format(time, is_long ? "%FT%T" : "%T") : NULL;

	return text ? g_strdup_printf("%s.%03d", text, g_date_time_get_microsecond(time) / 1000)
		    : g_strdup("?");
}

static void start_detail(struct canvas *canvas, const char *label)
{
	canvas_skip(canvas, CANVAS_GAP);
	canvas_put(canvas, STYLE_FAINT, label);
	canvas_move_to(canvas, DETAIL_COLUMN);
}

static void print_chain(const struct page *page, const char *label, const json_t *frames)
{
	if (json_array_size(frames) == 0)
		return;
	start_detail(page->canvas, label);
	text_print_chain(page, frames, PATH_LINES);
}

static void print_awaited(const struct page *page, const json_t *group)
{
	const json_t *child = json_object_get(group, "child");
	g_autofree char *lock = text_format_lock(json_object_get(group, "lock"));
	g_autoptr(GString) text = g_string_new(child ? "" : lock);
	double share = get_number(group, "runnable_ns") / MAX(get_number(group, "total_ns"), 1);

	if (child)
		g_string_append_printf(text, "child %lld%s%.200s", get_integer(child, "pid"),
				       *get_string(child, "command") ? ": " : "",
				       get_string(child, "command"));
	if (share >= NOTABLE_RUNNABLE_SHARE)
		g_string_append_printf(text, "%s%s, %.0f%% of the time", text->len ? "; " : "",
				       get_flag(group, "throttled") ? "its cgroup's CPU quota"
								    : "a CPU",
				       100 * share);
	if (text->len == 0)
		return;
	start_detail(page->canvas, "for");
	canvas_paragraph(page->canvas, STYLE_BLOCKED, text->str);
}

static void print_times(const struct page *page, const json_t *group)
{
	g_autofree char *first = format_instant(page, group, "first_start");
	g_autofree char *last = format_instant(page, group, "last_start");
	g_autofree char *worst = format_instant(page, group, "worst_start");
	g_autofree char *doubt = format_length(group, "uncertainty_ns");
	g_autoptr(GString) text = g_string_new(first);

	if (get_integer(group, "count") > 1)
		g_string_printf(text, "%s %s, last %s, worst %s",
				get_flag(group, "began") ? "began" : "first", first, last, worst);
	g_string_append_printf(text, " (within %s)%s", doubt,
			       get_flag(group, "ongoing") ? "; not over" : "");
	start_detail(page->canvas, "when");
	canvas_paragraph(page->canvas, STYLE_PLAIN, text->str);
}

static void put_length(struct canvas *canvas, enum style style, const json_t *group,
		       const char *key)
{
	g_autofree char *length = format_length(group, key);

	canvas_cell(canvas, style, LENGTH_WIDTH, "%s", json_object_get(group, key) ? length : "-");
}

static void print_group(const struct page *page, const json_t *group)
{
	struct canvas *canvas = page->canvas;
	g_autoptr(GString) who = g_string_new(NULL);

	g_string_printf(who, "%lld %s", get_integer(group, "tid"), get_string(group, "name"));
	if (get_integer(group, "n_threads") > 1)
		g_string_append_printf(who, " and %lld more", get_integer(group, "n_threads") - 1);
	canvas_cell(canvas, STYLE_STRONG, COUNT_WIDTH, "%lld", get_integer(group, "count"));
	put_length(canvas, STYLE_PLAIN, group, "median_ns");
	put_length(canvas, STYLE_WARM, group, "worst_ns");
	put_length(canvas, STYLE_PLAIN, group, "total_ns");
	put_length(canvas, STYLE_STRONG, group, "period_ns");

	size_t column = canvas->column + STATE_WIDTH + 1;

	canvas_put_cut(canvas, STYLE_PLAIN,
		       get_flag(group, "stopped") ? "stopped" : get_string(group, "state"),
		       STATE_WIDTH);
	canvas_move_to(canvas, column);
	canvas_put_cut(canvas, STYLE_STRONG, who->str, canvas_room(canvas, 0));
	canvas_end_line(canvas);
	print_chain(page, "in", json_object_get(group, "where"));
	print_awaited(page, group);
	print_chain(page, "holder", json_object_get(group, "holder_frames"));
	print_times(page, group);
}

static void print_headings(struct canvas *canvas)
{
	static const char *const lengths[] = {"Median", "Worst", "Total", "Every"};

	canvas_cell(canvas, STYLE_FAINT, COUNT_WIDTH, "Count");
	for (size_t i = 0; i < G_N_ELEMENTS(lengths); i++)
		canvas_cell(canvas, STYLE_FAINT, LENGTH_WIDTH, "%s", lengths[i]);
	canvas_printf(canvas, STYLE_FAINT, "%-*s Thread", STATE_WIDTH, "State");
	canvas_end_line(canvas);
}

/* What can be seen depends on a thread's habits, so it may be a range. */
static char *format_shortest(const json_t *stalls)
{
	g_autofree char *best = format_length(stalls, "shortest_visible_best_ns");
	g_autofree char *worst = format_length(stalls, "shortest_visible_ns");
	bool differ = get_number(stalls, "shortest_visible_ns") >
		      1.5 * get_number(stalls, "shortest_visible_best_ns");

	return differ ? g_strdup_printf("%s to %s", best, worst) : g_steal_pointer(&worst);
}

static void print_limits(struct canvas *canvas, const json_t *stalls)
{
	json_int_t n_watched = get_integer(stalls, "n_threads_watched");
	g_autofree char *shortest = format_shortest(stalls);
	g_autofree char *watched =
		text_format_count(n_watched, "thread that keeps", "threads that keep");
	g_autofree char *dropped = text_format_count(get_integer(stalls, "dropped"),
						     "more stall was", "more stalls were");
	g_autoptr(GString) text = g_string_new(get_integer(stalls, "count") ? "" : "None. ");

	if (n_watched)
		g_string_append_printf(text,
				       "A stall shorter than %s could have gone unseen. They were "
				       "looked for in the %s returning to an idle wait.",
				       shortest, watched);
	else if (!get_integer(stalls, "count"))
		g_string_assign(text, "None were looked for: that takes a thread that profd saw "
				      "return to an idle wait.");
	if (get_integer(stalls, "dropped"))
		g_string_append_printf(text, " %s found, but not kept.", dropped);
	if (text->len)
		canvas_paragraph(canvas, STYLE_FAINT, g_strchug(text->str));
}

static bool has_section(const struct page *page)
{
	return report_has_section(page->report, "stalls") && !get_flag(page->options, "brief");
}

void text_print_stalls(const struct page *page)
{
	const json_t *stalls = json_object_get(page->report, "stalls"), *group;
	bool has_news = get_integer(stalls, "count") || get_integer(stalls, "dropped") ||
			get_integer(stalls, "shortest_visible_ns");
	size_t i;

	/* That none were looked for is news only if they were asked for by name. */
	if (!has_section(page) || (!has_news && report_has_section(page->report, "threads")))
		return;
	canvas_title(page->canvas, "Stalls");
	if (get_integer(stalls, "count"))
		print_headings(page->canvas);
	json_array_foreach(json_object_get(stalls, "groups"), i, group)
		print_group(page, group);
	print_limits(page->canvas, stalls);
}

void text_print_stall_count(const struct page *page, size_t column)
{
	const json_t *stalls = json_object_get(page->report, "stalls");
	const json_t *recent = json_object_get(page->report, "recent");
	json_int_t count = get_integer(stalls, "count") + get_integer(stalls, "dropped");
	json_int_t shortest_ns = get_integer(stalls, "shortest_visible_best_ns");
	g_autofree char *shortest = format_shortest(stalls);
	g_autoptr(GString) text = g_string_new(NULL);

	if ((count == 0 && shortest_ns < (json_int_t)COARSE_NS) ||
	    (has_section(page) && !report_has_section(page->report, "threads")))
		return;
	g_string_printf(text, "%lld", count);
	if (shortest_ns)
		g_string_append_printf(text, "; under %s may go unseen", shortest);
	canvas_put(page->canvas, STYLE_FAINT, "Stalls");
	canvas_move_to(page->canvas, column);
	text_print_stall_marks(page->canvas, recent, text->str);
}
