/* What a snapshot of the past has more to say: when, how it is known, and the stalls then. */
#include "client/render/period.h"
#include "client/render/text.h"
#include "daemon/profile/duration.h"

#define MAX_STALLS_SHOWN 5

static char *format_length(json_int_t ns)
{
	return ns < (json_int_t)NS_PER_MS ? g_strdup("under 1 ms") : duration_format(ns);
}

char *text_format_instant(const json_t *object, const char *key, bool with_day)
{
	g_autoptr(GDateTime) time = get_local_time(object, key);

	if (!time)
		return NULL;

	g_autofree char *second = g_date_time_format(time, with_day ? "%F %T" : "%T");

	return g_strdup_printf("%s.%03d%s%s", second, g_date_time_get_microsecond(time) / 1000,
			       with_day ? " " : "",
			       with_day ? g_date_time_get_timezone_abbreviation(time) : "");
}

static char *format_stall(const json_t *stall)
{
	g_autofree char *start = text_format_instant(stall, "start", false);
	g_autofree char *length = format_length(get_integer(stall, "duration_ns"));
	g_autofree char *margin =
		format_length(MAX(get_integer(stall, "uncertainty_ns"), (json_int_t)NS_PER_MS));
	g_autofree char *awaited = text_format_lock(json_object_get(stall, "lock"));
	const char *child = get_string(stall, "child_command");

	return g_strdup_printf("TID %lld (%s), from %s for %s (+/- %s)%s, %s%s%s%s%s",
			       get_integer(stall, "tid"), get_string(stall, "name"),
			       start ?: "an unknown time", length, margin,
			       get_flag(stall, "ongoing") ? " and not seen to end" : "",
			       get_string(stall, "state"), *awaited ? " on " : "", awaited,
			       *child ? "; its child: " : "", child);
}

void text_print_moment(const struct page *page, size_t column)
{
	const json_t *stalls = json_object_get(page->report, "stalls");
	size_t n_stalls = json_array_size(stalls);

	for (size_t i = 0; i < MIN(n_stalls, MAX_STALLS_SHOWN); i++) {
		g_autofree char *text = format_stall(json_array_get(stalls, i));

		canvas_labelled(page->canvas, "Stall", column, STYLE_HOT, text);
	}
	if (n_stalls > MAX_STALLS_SHOWN) {
		g_autofree char *text = g_strdup_printf("%zu more, which --format json lists",
							n_stalls - MAX_STALLS_SHOWN);

		canvas_labelled(page->canvas, "Stall", column, STYLE_FAINT, text);
	}
	if (json_array_size(json_object_get(page->report, "findings")) > 0)
		canvas_labelled(page->canvas, "Note", column, STYLE_PLAIN,
				"in the findings, \"now\" is that moment");
	if (!get_flag(page->report, "from_sums"))
		return;

	period_print(page->canvas, json_object_get(page->report, "window"), column);
	canvas_labelled(
		page->canvas, "Note", column, STYLE_WARM,
		"only stalls and sums are kept of this period. What a thread outside a stall "
		"did at that moment is unknown, and findings are not looked for.");
}

char *text_format_recalled(const json_t *group)
{
	const char *basis = get_string(group, "basis");
	const json_t *commonest = json_object_get(group, "commonest");
	json_int_t offset_ns = get_integer(group, "offset_ns");
	bool several = get_integer(group, "n_threads") > 1;
	g_autofree char *distance = format_length(ABS(offset_ns));
	g_autofree char *doing = text_format_present(group);
	const char *stalled = get_flag(group, "stalled") ? "in a stall, " : "";

	if (commonest)
		return g_strdup_printf("%sunknown at that moment; commonest stack of the period "
				       "(%s, %s%.1f%% of the time):",
				       stalled, get_string(commonest, "state"),
				       several ? "at least " : "",
				       get_number(commonest, "percent"));
	if (g_str_equal(basis, "none"))
		return g_strconcat(stalled, "unknown: no sample or sweep is near that moment",
				   NULL);
	if (g_str_equal(basis, "stall"))
		return g_strconcat(stalled, doing, "; the call path common to the stall:", NULL);
	if (!offset_ns)
		return g_strconcat(stalled, doing, NULL);
	return g_strdup_printf("%s%s, as %s %s%s %s", stalled, doing,
			       g_str_equal(basis, "sample") ? "sampled" : "seen",
			       several && ABS(offset_ns) >= (json_int_t)NS_PER_MS ? "up to " : "",
			       distance,
			       several	       ? "from that moment"
			       : offset_ns < 0 ? "earlier"
					       : "later");
}
