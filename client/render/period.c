#include "client/render/period.h"

#include <math.h>

#define MAX_GAPS_SHOWN 3

GDateTime *get_local_time(const json_t *object, const char *key)
{
	g_autoptr(GDateTime) time = g_date_time_new_from_iso8601(get_string(object, key), NULL);

	return time ? g_date_time_to_local(time) : NULL;
}

static char *format_pair(long long major, char major_unit, long long minor, char minor_unit)
{
	return minor ? g_strdup_printf("%lld%c %lld%c", major, major_unit, minor, minor_unit)
		     : g_strdup_printf("%lld%c", major, major_unit);
}

char *period_format_length(double ns)
{
	long long seconds = llround(ns / 1e9);

	if (seconds < 100)
		return g_strdup_printf("%.*fs", ns < 10e9 ? 3 : 2, ns / 1e9);
	if (seconds < 3600)
		return format_pair(seconds / 60, 'm', seconds % 60, 's');
	if (seconds < 48 * 3600)
		return format_pair(seconds / 3600, 'h', seconds / 60 % 60, 'm');
	return format_pair(seconds / 86400, 'd', seconds / 3600 % 24, 'h');
}

static bool on_same_day(GDateTime *a, GDateTime *b)
{
	return g_date_time_get_year(a) == g_date_time_get_year(b) &&
	       g_date_time_get_day_of_year(a) == g_date_time_get_day_of_year(b);
}

char *period_format(const json_t *window)
{
	g_autoptr(GDateTime) since = get_local_time(window, "since");
	g_autoptr(GDateTime) until = get_local_time(window, "until");

	if (!since || !until)
		return NULL;

	bool same_zone = g_date_time_get_utc_offset(since) == g_date_time_get_utc_offset(until);
	g_autofree char *from = g_date_time_format(since, same_zone ? "%F %T" : "%F %T %Z");
	g_autofree char *to =
		g_date_time_format(until, on_same_day(since, until) ? "%T %Z" : "%F %T %Z");
	g_autofree char *length = period_format_length(get_number(window, "duration_ns"));

	return g_strdup_printf("%s, from %s to %s", length, from, to);
}

static void append_gap(GString *text, const json_t *gap, GDateTime *day)
{
	g_autoptr(GDateTime) since = get_local_time(gap, "since");
	g_autoptr(GDateTime) until = get_local_time(gap, "until");

	if (!since || !until)
		return;

	g_autofree char *from = g_date_time_format(since, on_same_day(since, day) ? "%T" : "%F %T");
	g_autofree char *to = g_date_time_format(until, on_same_day(until, since) ? "%T" : "%F %T");

	g_string_append_printf(text, "%s to %s", from, to);
}

char *period_format_gaps(const json_t *window)
{
	const json_t *gaps = json_object_get(window, "gaps");
	g_autoptr(GDateTime) day = get_local_time(window, "since");
	size_t count = json_array_size(gaps);

	if (!day || count == 0)
		return NULL;

	g_autofree char *length = period_format_length(get_number(window, "duration_ns") -
						       get_number(window, "covered_ns"));
	GString *text = g_string_new(NULL);

	g_string_printf(text, "%s not recorded: ", length);
	for (size_t i = 0; i < MIN(count, MAX_GAPS_SHOWN); i++) {
		g_string_append(text, i ? ", " : "");
		append_gap(text, json_array_get(gaps, i), day);
	}
	if (count > MAX_GAPS_SHOWN)
		g_string_append_printf(text, " and %zu more", count - MAX_GAPS_SHOWN);
	return g_string_free(text, false);
}

void period_print(struct canvas *canvas, const json_t *window, size_t column)
{
	g_autofree char *period = period_format(window);
	g_autofree char *gaps = period_format_gaps(window);

	if (period)
		canvas_labelled(canvas, "Period", column, STYLE_PLAIN, period);
	if (gaps)
		canvas_labelled(canvas, "Gaps", column, STYLE_WARM, gaps);
}

void period_print_export(struct canvas *canvas, const json_t *document, const char *label,
			 size_t column)
{
	const char *options = get_string(document, "exported_with");
	g_autofree char *text =
		get_flag(document, "exported_pruned")
			? g_strconcat("the file was cut down with ", options,
				      json_object_get(document, "findings")
					      ? ", so findings are limited to stuck threads"
					      : "",
				      NULL)
			: g_strconcat("the file holds only what matched ", options, NULL);

	if (*options)
		canvas_labelled(canvas, label, column, STYLE_WARM, text);
}

static GString *join_globs(const json_t *globs)
{
	GString *text = g_string_new(NULL);

	for (size_t i = 0; i < json_array_size(globs); i++)
		g_string_append_printf(text, "%s%s", i ? ", " : "",
				       json_string_value(json_array_get(globs, i)) ?: "");
	return text;
}

static void append_kept(GString *text, const json_t *pruning)
{
	double percent = get_number(pruning, "percent");
	double running = get_number(pruning, "running_percent");
	double truncated = get_number(pruning, "truncated_percent");

	g_string_append_printf(text, ", which is %.1f%% of the whole", percent);
	if (running > 0 && running != percent)
		g_string_append_printf(text, " and %.1f%% of its running time", running);
	if (truncated >= 0.1)
		g_string_append_printf(
			text, "; it may be missing from the %.1f%% of stacks that are truncated",
			truncated);
}

void period_print_pruning(struct canvas *canvas, const json_t *document, size_t column)
{
	const json_t *pruning = json_object_get(document, "pruning");
	g_autoptr(GString) focus = join_globs(json_object_get(pruning, "focus"));
	g_autoptr(GString) skip = join_globs(json_object_get(pruning, "skip"));

	if (focus->len) {
		g_string_prepend(focus, "only what lies under ");
		if (json_object_get(pruning, "percent"))
			append_kept(focus, pruning);
	}
	if (skip->len)
		g_string_append(skip, ": their time goes to the caller");
	if (json_array_size(json_object_get(document, "findings")) > 0 && (focus->len || skip->len))
		g_string_append(skip->len ? skip : focus, ". Findings are about the whole stacks");
	if (focus->len)
		canvas_labelled(canvas, "Focus", column, STYLE_WARM, focus->str);
	if (skip->len)
		canvas_labelled(canvas, "Skip", column, STYLE_WARM, skip->str);
}

void period_print_exclusions(struct canvas *canvas, const json_t *document, size_t column)
{
	const json_t *exclusions = json_object_get(document, "exclusions");
	long long n_rules = get_integer(exclusions, "n_rules");
	long long n_processes = get_integer(exclusions, "n_processes");
	g_autoptr(GString) text = g_string_new(NULL);

	if (!exclusions)
		return;
	if (json_object_get(exclusions, "n_processes"))
		g_string_printf(text, "%lld process%s now, ", n_processes,
				n_processes == 1 ? "" : "es");
	g_string_append_printf(text, "by %lld rule%s in profd.conf; see profctl status", n_rules,
			       n_rules == 1 ? "" : "s");
	canvas_labelled(canvas, "Omitted", column, STYLE_WARM, text->str);
}
