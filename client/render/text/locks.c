/* Blocking Primitives, and the words for a wait that the other parts of a page share. */
#include "client/render/text.h"

#include "daemon/profile/duration.h"

#include <string.h>

#define PERCENT_WIDTH 7
#define PATH_LINES 3
#define MAX_CHAIN_NAME_WIDTH 48
#define ARROW " <- "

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

/* "pipe:[12]", "epoll fd 5" and "any child" need no kind in front. */
static const char *name_lock(const json_t *lock)
{
	const char *kind = get_string(lock, "kind"), *name = get_string(lock, "name");
	bool is_plain = (g_str_equal(kind, "poll") && *name) ||
			(g_str_equal(kind, "pipe") && g_str_has_prefix(name, "pipe:")) ||
			(g_str_equal(kind, "child") && g_str_equal(name, "any child"));

	return is_plain ? name : get_string(lock, "label");
}

char *text_format_lock(const json_t *lock)
{
	json_int_t tid = get_integer(lock, "holder_tid");
	const char *name = get_string(lock, "holder_name");
	GString *text = g_string_new(name_lock(lock));

	if (tid && g_str_equal(get_string(lock, "kind"), "join"))
		g_string_printf(text, "join of thread %lld", tid);
	else if (get_flag(lock, "holder_varies"))
		return g_string_free(g_string_append(text, ", held by various threads"), false);
	else if (tid)
		g_string_append_printf(text, ", held by %lld", tid);
	else if (get_flag(lock, "contended") || g_str_equal(get_string(lock, "kind"), "futex"))
		g_string_append(text, ", holder unknown");
	if (get_flag(lock, "holder_gone"))
		g_string_append(text, " (gone)");
	else if (*name)
		g_string_append_printf(text, " (%s)", name);
	return g_string_free(text, false);
}

char *text_format_present(const json_t *present)
{
	json_int_t waited_ns = MAX(get_integer(present, "waited_ns"), 0);
	json_int_t shortest_ns = get_integer(present, "shortest_ns");
	const json_t *lock = json_object_get(present, "lock");
	g_autofree char *longest = duration_format(waited_ns), *awaited = text_format_lock(lock);
	g_autofree char *shortest = duration_format(MAX(shortest_ns, 0));
	GString *text = g_string_new(get_flag(present, "stopped") ? "stopped"
								  : get_string(present, "state"));

	if (get_flag(present, "uninterruptible"))
		g_string_append(text, " (uninterruptible)");
	if (get_flag(present, "throttled"))
		g_string_append(text, " (throttled)");
	if (waited_ns > 0) {
		g_string_append(text, " for ");
		if (json_object_get(present, "shortest_ns") && shortest_ns < waited_ns / 10 * 9)
			g_string_append_printf(text, "%s to ", shortest);
		g_string_append_printf(text, "%s%s",
				       get_flag(present, "at_least") ? "at least " : "", longest);
	}
	if (get_flag(present, "lock_varies"))
		g_string_append_printf(text, ", not all on the same %s", get_string(lock, "kind"));
	else if (*awaited)
		g_string_append_printf(text, " on %s", awaited);
	return g_string_free(text, false);
}

static void print_paths(const struct page *page, const json_t *lock, size_t column)
{
	struct canvas *canvas = page->canvas;
	const json_t *path;
	size_t i;

	json_array_foreach(json_object_get(lock, "paths"), i, path) {
		canvas_move_to(canvas, column);
		canvas_put(canvas, STYLE_BLOCKED, "waiter");
		canvas_cell(canvas, STYLE_FAINT, PERCENT_WIDTH, "%.1f%%",
			    get_number(path, "percent"));
		text_print_chain(page, json_object_get(path, "frames"), PATH_LINES);
	}
	json_array_foreach(json_object_get(lock, "holders"), i, path) {
		canvas_move_to(canvas, column);
		canvas_put(canvas, STYLE_WARM, "holder");
		canvas_cell(canvas, STYLE_FAINT, PERCENT_WIDTH, "%.1f%%",
			    get_number(path, "percent"));

		size_t indent = canvas->column;
		g_autofree char *who = g_strdup_printf(
			"thread %lld (%s)%s, %s", get_integer(path, "tid"),
			get_string(path, "name"),
			get_flag(path, "several_threads") ? " and others" : "",
			get_flag(path, "several_states") ? "in several states"
							 : get_string(path, "state"));

		canvas_put_cut(canvas, STYLE_STRONG, who, canvas_room(canvas, 0));
		canvas_end_line(canvas);
		canvas_move_to(canvas, indent);
		text_print_chain(page, json_object_get(path, "frames"), PATH_LINES);
	}
}

void text_print_locks(const struct page *page, const json_t *thread G_GNUC_UNUSED,
		      const json_t *rows)
{
	struct canvas *canvas = page->canvas;
	const json_t *row;
	size_t i;

	if (json_array_size(rows) == 0) {
		canvas_paragraph(canvas, STYLE_PLAIN, "No wait on a known lock or descriptor.");
		return;
	}
	canvas_cell(canvas, STYLE_FAINT, PERCENT_WIDTH, "%% Total");
	text_put_time_headings(page, RUNNABLE_AS_BLOCKED);
	canvas_put(canvas, STYLE_FAINT, "Primitive");
	canvas_end_line(canvas);
	json_array_foreach(rows, i, row) {
		g_autofree char *lock = text_format_lock(row);
		double percent = get_number(row, "percent");

		canvas_cell(canvas, text_heat(percent), PERCENT_WIDTH, "%.2f", percent);
		text_put_times(page, row, RUNNABLE_AS_BLOCKED);
		canvas_paragraph(canvas, STYLE_STRONG, lock);
		print_paths(page, row, CANVAS_GAP);
	}
}
