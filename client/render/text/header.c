/* The lines that open a report: who, when, how busy, and how far to trust the rest. */
#include "client/render/fleet.h"
#include "client/render/limits.h"
#include "client/render/period.h"
#include "client/render/text.h"

#define VALUE_COLUMN 9

static void start_line(const struct page *page, const char *label)
{
	canvas_put(page->canvas, STYLE_FAINT, label);
	canvas_move_to(page->canvas, VALUE_COLUMN);
}

static void append_placement(GString *text, const json_t *totals)
{
	const char *unit = get_string(totals, "unit"), *container = get_string(totals, "container");

	if (*container)
		g_string_append_printf(text, ", container %.*s", SHORT_CONTAINER_ID, container);
	if (*unit)
		g_string_append_printf(text, ", unit %s", unit);
}

static void append_earlier_images(GString *text, const json_t *process)
{
	const json_t *names = json_object_get(process, "earlier_images");

	for (size_t i = 0; i < json_array_size(names); i++)
		g_string_append_printf(text, "%s%s", i ? ", " : "; before exec: ",
				       json_string_value(json_array_get(names, i)) ?: "");
}

static void print_who(const struct page *page)
{
	json_int_t n_processes = get_integer(page->totals, "n_processes");
	const json_t *process = json_object_get(page->totals, "process");
	json_int_t pid = get_integer(process, "pid");
	g_autofree char *many = text_format_count(n_processes, "process", "processes");
	g_autofree char *threads =
		text_format_count(get_integer(page->totals, "n_threads"), "thread", "threads");
	g_autoptr(GString) text = g_string_new(process ? get_string(process, "comm") : many);
	const char *command = get_string(process, "cmdline");

	if (pid)
		g_string_append_printf(text, ", PID %lld%s", pid,
				       get_flag(process, "exited") ? " (exited)" : "");
	g_string_append_printf(text, ", %s", threads);
	append_placement(text, page->totals);
	append_earlier_images(text, process);
	start_line(page, pid ? "Process" : "Profile");
	canvas_put_cut(page->canvas, STYLE_STRONG, text->str, canvas_room(page->canvas, 0));
	canvas_end_line(page->canvas);

	command = *command ? command : get_string(process, "exe");
	if (!*command)
		return;
	start_line(page, "Command");
	canvas_put_cut(page->canvas, STYLE_PLAIN, command, canvas_room(page->canvas, 0));
	canvas_end_line(page->canvas);
}

static char *format_total(const struct page *page, const char *key)
{
	double ns = get_number(page->totals, key);

	return ns > 0 ? text_format_seconds(page, ns) : g_strdup("0s");
}

static bool lists_state(const json_t *states, const char *state)
{
	return !states || array_has_string(states, state);
}

/* A state that --state left out, now or when a file was exported, is unknown rather than 0. */
static bool is_known(const struct page *page, const char *state, const char *key)
{
	return get_number(page->totals, key) > 0 ||
	       (lists_state(json_object_get(page->report, "states"), state) &&
		lists_state(json_object_get(page->report, "exported_states"), state));
}

static void print_time(const struct page *page)
{
	static const char *const states[] = {"running", "runnable", "blocked"};
	const char *separator = "";

	if (!page->has_times)
		return;
	start_line(page, "Time");
	for (size_t i = 0; i < G_N_ELEMENTS(states); i++) {
		g_autofree char *key = g_strconcat(states[i], "_ns", NULL);
		g_autofree char *time = format_total(page, key);

		if (!is_known(page, states[i], key))
			continue;
		canvas_printf(page->canvas, STYLE_PLAIN, "%s%s %s", separator, time, states[i]);
		if (i == 0 && json_object_get(page->totals, "cpu_percent"))
			canvas_printf(page->canvas, STYLE_STRONG, " (%.1f%% of one CPU%s)",
				      get_number(page->totals, "cpu_percent"),
				      json_object_get(page->report, "fleet") ? " per host" : "");
		separator = ", ";
	}
	canvas_end_line(page->canvas);
}

static void append_share(GString *text, const json_t *quality, const char *key)
{
	double count = get_number(quality, key);
	double percent = 100 * count / MAX(get_number(quality, "samples"), 1);

	if (count > 0 && percent >= 0.1)
		g_string_append_printf(text, ", %.1f%% %s", percent, key);
	else
		g_string_append_printf(text, ", %.0f %s", count, key);
}

static void append_rates(GString *text, const json_t *quality)
{
	double cpu_hz = get_number(quality, "cpu_hz"), sweep_hz = get_number(quality, "sweep_hz");

	if (cpu_hz > 0 && sweep_hz > 0)
		g_string_append_printf(text, " (%.0f Hz on CPU, %.0f Hz off)", cpu_hz, sweep_hz);
	else if (cpu_hz > 0 || sweep_hz > 0)
		g_string_append_printf(text, " (%.0f Hz %s CPU)", MAX(cpu_hz, sweep_hz),
				       cpu_hz > 0 ? "on" : "off");
}

static void print_quality(const struct page *page)
{
	const json_t *quality = json_object_get(page->report, "quality");
	g_autofree char *samples =
		text_format_count(get_integer(quality, "samples"), "sample", "samples");
	g_autoptr(GString) text = g_string_new(samples);

	append_rates(text, quality);
	g_string_append_printf(text, ", %lld lost", get_integer(quality, "lost"));
	append_share(text, quality, "truncated");
	append_share(text, quality, "unnamed");
	if (!page->has_samples && get_integer(page->totals, "n_threads") > 0)
		g_string_assign(text, "times only, without sample counts");
	if (!page->has_times)
		g_string_append(text, "; counts only, without times");
	if (get_flag(quality, "kernel_hidden"))
		g_string_append(text, "; kernel frames need root or the group profd");
	start_line(page, "Quality");
	canvas_paragraph(page->canvas, STYLE_PLAIN, text->str);
}

void text_print_header(const struct page *page)
{
	const json_t *fleet = json_object_get(page->report, "fleet");
	g_autofree char *hosts = fleet ? fleet_format_hosts(fleet) : NULL;

	if (hosts)
		canvas_labelled(page->canvas, "Fleet", VALUE_COLUMN, STYLE_STRONG, hosts);
	else
		print_who(page);
	period_print(page->canvas, json_object_get(page->report, "window"), VALUE_COLUMN);
	fleet_print_caveats(page->canvas, page->report, VALUE_COLUMN);
	limits_print_export(page->canvas, page->report, "Saved", VALUE_COLUMN);
	limits_print_pruning(page->canvas, page->report, VALUE_COLUMN);
	limits_print_exclusions(page->canvas, page->report, VALUE_COLUMN);
	print_time(page);
	print_quality(page);
	text_print_recent(page);
	text_print_stall_count(page, VALUE_COLUMN);
}

void text_print_snapshot_header(const struct page *page)
{
	g_autoptr(GDateTime) instant =
		get_local_time(json_object_get(page->report, "window"), "until");
	bool is_past = json_object_get(page->report, "at") != NULL;
	g_autofree char *when = is_past	  ? text_format_instant(page->report, "at", true)
				: instant ? g_date_time_format(instant, "%F %T %Z")
					  : NULL;
	g_autoptr(GString) text = g_string_new(when);
	const char *state, *separator = when ? ": " : "";
	json_t *count;

	json_object_foreach(json_object_get(page->totals, "states"), state, count) {
		if (json_integer_value(count) == 0)
			continue;
		g_string_append_printf(text, "%s%lld %s", separator, json_integer_value(count),
				       state);
		separator = ", ";
	}
	print_who(page);
	limits_print_export(page->canvas, page->report, "Saved", VALUE_COLUMN);
	limits_print_pruning(page->canvas, page->report, VALUE_COLUMN);
	limits_print_exclusions(page->canvas, page->report, VALUE_COLUMN);
	start_line(page, is_past ? "At" : "Now");
	canvas_paragraph(page->canvas, STYLE_PLAIN, text->str);
	if (is_past)
		text_print_moment(page, VALUE_COLUMN);
}
