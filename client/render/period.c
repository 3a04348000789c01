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
