#include "client/cli/instant.h"

#include "client/cli/errors.h"
#include "daemon/profile/duration.h"

#include <math.h>

#define SECONDS_PER_DAY 86400
#define MAX_YEAR 2200 /* nanoseconds since 1970 overflow in 2262 */
#define MAX_EPOCH_SECONDS 7e9
#define FORMS                                                                         \
	"write a time such as 03:12, \"yesterday 23:00\", \"2026-12-24 03:12\", -2h " \
	"or \"10 min ago\""

/* A day, a time of day and a zone, each optional. Logs put a weekday first; it says nothing new. */
static const char calendar_pattern[] =
	"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\\s+(?=\\d{4}|[a-z]{3}|\\d+\\s[a-z]{3}))?"
	"(?:(?<word>today|yesterday)"
	"|(?<year>\\d{4})[-/.](?<month>\\d\\d?)[-/.](?<day>\\d\\d?)"
	"|(?<first>\\d\\d?)[-/.](?<second>\\d\\d?)[-/.](?<year>\\d{4})"
	"|(?<name>[a-z]{3,9})\\s+(?<day>\\d\\d?)(?![\\d:])(?:,?\\s+(?<year>\\d{4}))?"
	"|(?<day>\\d\\d?)\\s+(?<name>(?!utc|gmt)[a-z]{3,9})(?:\\s+(?<year>\\d{4}))?)?"
	"(?:(?:^|T|_|,?\\s+(?:at\\s+)?)(?<hour>\\d\\d?)(?=:|\\s*[ap]m)"
	"(?::(?<minute>\\d\\d)(?::(?<seconds>\\d\\d(?:[.,]\\d+)?))?)?(?:\\s*(?<half>[ap]m))?"
	"\\s*(?<zone>[-+]\\d\\d(?::?\\d\\d)?|(?!today|yesterday)[a-z][-+/\\w]*)?)?"
	"(?:\\s+(?<word>today|yesterday))?$";

/* A time as a clock on the wall shows it. */
struct reading {
	GMatchInfo *match;
	GTimeZone *zone;
	char *abbreviation; /* of the local zone, which then tells summer from winter; may be NULL
			     */
	int seconds_of_day;
	int64_t fraction_ns;
};

static void reading_clear(struct reading *reading)
{
	g_match_info_free(reading->match);
	g_clear_pointer(&reading->zone, g_time_zone_unref);
	g_free(reading->abbreviation);
}

typedef struct reading reading_t;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(reading_t, reading_clear)

/* NULL if it was not written. */
static char *get_part(const struct reading *reading, const char *name)
{
	g_autofree char *text = g_match_info_fetch_named(reading->match, name);

	return text && *text ? g_steal_pointer(&text) : NULL;
}

/* -1 if it was not written. */
static int get_number(const struct reading *reading, const char *name)
{
	g_autofree char *text = get_part(reading, name);

	return text ? (int)g_ascii_strtoll(text, NULL, 10) : -1;
}

static GDateTime *to_zone(int64_t unix_ns, GTimeZone *zone)
{
	g_autoptr(GDateTime) utc = g_date_time_new_from_unix_utc(unix_ns / (int64_t)NS_PER_S);

	return g_date_time_to_timezone(utc, zone);
}

char *instant_format(int64_t unix_ns, GTimeZone *zone)
{
	g_autoptr(GDateTime) time = to_zone(unix_ns, zone);

	return g_date_time_format(time, "%F %T %Z");
}

static bool read_time_of_day(struct reading *reading, GError **error)
{
	g_autofree char *half = get_part(reading, "half");
	g_autofree char *text = get_part(reading, "seconds");
	double seconds = text ? g_ascii_strtod(g_strdelimit(text, ",", '.'), NULL) : 0;
	int hour = MAX(get_number(reading, "hour"), 0);
	int minute = MAX(get_number(reading, "minute"), 0);

	if (hour > (half ? 12 : 23) || minute > 59 || seconds >= 60)
		return fail_usage(error, "no clock shows that; give a time from 00:00 to 23:59:59");
	if (half)
		hour = hour % 12 + (g_ascii_tolower(*half) == 'p' ? 12 : 0);
	reading->seconds_of_day = hour * 3600 + minute * 60 + (int)seconds;
	reading->fraction_ns = llround((seconds - floor(seconds)) * (double)NS_PER_S);
	return true;
}

static int find_interval(GTimeZone *zone, int64_t unix_s)
{
	return g_time_zone_find_interval(zone, G_TIME_TYPE_UNIVERSAL, unix_s);
}

static bool read_zone(struct reading *reading, const struct wall_clock *clock, GError **error)
{
	g_autofree char *name = get_part(reading, "zone");

	if (name && (!g_ascii_strcasecmp(name, "Z") || !g_ascii_strcasecmp(name, "UTC") ||
		     !g_ascii_strcasecmp(name, "GMT"))) {
		reading->zone = g_time_zone_new_utc();
	} else if (name && strpbrk(name, "+-/")) {
		/* POSIX reads UTC+2 as two hours behind UTC, which nobody who types it means. */
		if (!g_ascii_isalpha(*name) || strchr(name, '/'))
			reading->zone = g_time_zone_new_identifier(name);
	} else {
		reading->zone = g_time_zone_ref(clock->zone);
		reading->abbreviation = g_steal_pointer(&name);
	}
	return reading->zone ||
	       fail_usage(error, "%s is not a known zone; write it like +02:00 or Europe/Berlin",
			  name);
}

/* The instants, earliest first, at which the zone's clocks showed the reading on @day. */
static int find_occurrences(const struct reading *reading, GDateTime *day, int64_t unix_s[2])
{
	int64_t shown_s = g_date_time_to_unix(day) + reading->seconds_of_day;
	int count = 0;

	for (int side = -1; side <= 1; side += 2) {
		int interval = find_interval(reading->zone, shown_s + side * SECONDS_PER_DAY);
		int32_t offset = g_time_zone_get_offset(reading->zone, interval);
		const char *name = g_time_zone_get_abbreviation(reading->zone, interval);
		int actual = find_interval(reading->zone, shown_s - offset);

		if (g_time_zone_get_offset(reading->zone, actual) == offset &&
		    (!reading->abbreviation || !g_ascii_strcasecmp(reading->abbreviation, name)) &&
		    (count == 0 || unix_s[0] != shown_s - offset))
			unix_s[count++] = shown_s - offset;
	}
	return count;
}

static char *format_offset(GTimeZone *zone, int64_t unix_s)
{
	g_autoptr(GDateTime) time = to_zone(unix_s * (int64_t)NS_PER_S, zone);

	return g_date_time_format(time, "%:z");
}

static bool resolve(const struct reading *reading, GDateTime *day, int64_t *unix_ns, GError **error)
{
	g_autofree char *date = g_date_time_format(day, "%F");
	int64_t unix_s[2];
	int count = find_occurrences(reading, day, unix_s);

	if (count == 0 && reading->abbreviation)
		return fail_usage(error,
				  "%s was not this host's zone then, and abbreviations are not "
				  "unique; write it like +02:00 or Europe/Berlin",
				  reading->abbreviation);
	if (count == 0)
		return fail_usage(error,
				  "the clocks went forward over that time on %s; give one before "
				  "or after the change, or use UTC",
				  date);
	if (count == 2) {
		g_autofree char *first = format_offset(reading->zone, unix_s[0]);
		g_autofree char *second = format_offset(reading->zone, unix_s[1]);

		return fail_usage(error,
				  "the clocks went back on %s, so it came twice; add %s for the "
				  "first or %s for the second",
				  date, first, second);
	}
	*unix_ns = unix_s[0] * (int64_t)NS_PER_S + reading->fraction_ns;
	return true;
}

/* A day is its midnight as if in UTC, where every day has the same length. */
static GDateTime *day_of(int64_t unix_ns, GTimeZone *zone, int days_later)
{
	g_autoptr(GDateTime) time = to_zone(unix_ns, zone);
	int year, month, day;

	g_date_time_get_ymd(time, &year, &month, &day);

	g_autoptr(GDateTime) midnight = g_date_time_new_utc(year, month, day, 0, 0, 0);

	return g_date_time_add_days(midnight, days_later);
}

/* Whether the reading had come, on the day of @unix_ns, by then. */
static bool has_come(const struct reading *reading, int64_t unix_ns)
{
	g_autoptr(GDateTime) day = day_of(unix_ns, reading->zone, 0);
	g_autoptr(GDateTime) time = to_zone(unix_ns, reading->zone);
	int64_t unix_s[2];

	if (find_occurrences(reading, day, unix_s) > 0)
		return unix_s[0] * (int64_t)NS_PER_S + reading->fraction_ns <= unix_ns;
	return reading->seconds_of_day / 3600 <= g_date_time_get_hour(time);
}

/* From 1; 0 for no month. */
static int find_month(const char *name)
{
	static const char *const months[] = {"january",	  "february", "march",	  "april",
					     "may",	  "june",     "july",	  "august",
					     "september", "october",  "november", "december"};

	for (size_t i = 0; i < G_N_ELEMENTS(months); i++) {
		if (g_ascii_strncasecmp(name, months[i], strlen(name)) == 0)
			return (int)i + 1;
	}
	return 0;
}

/* Of the two numbers before a year, countries disagree on which is the month. */
static bool order_day_and_month(const struct reading *reading, int *month, int *day, GError **error)
{
	int first = get_number(reading, "first"), second = get_number(reading, "second");
	int year = get_number(reading, "year");

	if (first < 0)
		return true;
	if (first != second && first <= 12 && second <= 12)
		return fail_usage(error,
				  "either number could be the month; write %d-%02d-%02d or "
				  "%d-%02d-%02d",
				  year, first, second, year, second, first);
	*month = MIN(first, second);
	*day = MAX(first, second);
	return true;
}

static GDateTime *read_date(const struct reading *reading, const struct wall_clock *clock,
			    GError **error)
{
	g_autoptr(GDateTime) today = day_of(clock->now_unix_ns, reading->zone, 0);
	g_autofree char *name = get_part(reading, "name");
	int month = name ? find_month(name) : get_number(reading, "month");
	int year = get_number(reading, "year"), day = get_number(reading, "day");

	if (name && !month) {
		fail_usage(error, FORMS);
		return NULL;
	}
	if (!order_day_and_month(reading, &month, &day, error))
		return NULL;
	if (year < 0)
		year = g_date_time_get_year(today) -
		       (month * 100 + day >
			g_date_time_get_month(today) * 100 + g_date_time_get_day_of_month(today));

	GDateTime *date = year > 1970 && year <= MAX_YEAR
				  ? g_date_time_new_utc(year, month, day, 0, 0, 0)
				  : NULL;

	if (!date)
		fail_usage(error, "there is no such day from 1971 to %d; write YEAR-MONTH-DAY",
			   MAX_YEAR);
	return date;
}

static GDateTime *choose_day(const struct reading *reading, const struct wall_clock *clock,
			     int64_t since_unix_ns, GError **error)
{
	g_autofree char *word = get_part(reading, "word");
	bool dated = get_number(reading, "day") >= 0 || get_number(reading, "first") >= 0;

	if (dated && word) {
		fail_usage(error, "it names two days; leave out \"%s\"", word);
		return NULL;
	}
	if (dated)
		return read_date(reading, clock, error);
	if (word)
		return day_of(clock->now_unix_ns, reading->zone,
			      g_ascii_strcasecmp(word, "today") ? -1 : 0);
	if (since_unix_ns)
		return day_of(since_unix_ns, reading->zone, has_come(reading, since_unix_ns - 1));
	return day_of(clock->now_unix_ns, reading->zone,
		      has_come(reading, clock->now_unix_ns) ? 0 : -1);
}

static bool parse_calendar(const char *text, const struct wall_clock *clock, int64_t since_unix_ns,
			   int64_t *unix_ns, GError **error)
{
	g_autoptr(GRegex) pattern =
		g_regex_new(calendar_pattern, G_REGEX_CASELESS | G_REGEX_DUPNAMES, 0, NULL);
	g_auto(reading_t) reading = {0};

	if (!*text || !g_str_is_ascii(text) || !g_regex_match(pattern, text, 0, &reading.match)) {
		if (g_regex_match_simple("^\\d\\d?([-/.]\\d\\d?){1,2}( |$)", text, 0, 0))
			return fail_usage(error, "countries read that in different ways; write a "
						 "date like 2026-12-24 and a time like 03:12");
		return fail_usage(error, FORMS);
	}
	if (!read_time_of_day(&reading, error) || !read_zone(&reading, clock, error))
		return false;

	g_autoptr(GDateTime) day = choose_day(&reading, clock, since_unix_ns, error);

	return day && resolve(&reading, day, unix_ns, error);
}

static bool parse_epoch(const char *digits, int64_t *unix_ns, GError **error)
{
	if (!g_regex_match_simple("^[0-9]+(\\.[0-9]+)?$", digits, G_REGEX_RAW, 0) ||
	    g_ascii_strtod(digits, NULL) < 1 || g_ascii_strtod(digits, NULL) > MAX_EPOCH_SECONDS)
		return fail_usage(error, "after @ come seconds since 1970, as from date +%%s");

	char *fraction;

	/* Apart, because a double cannot hold the nanoseconds of so large a number. */
	*unix_ns = g_ascii_strtoll(digits, &fraction, 10) * (int64_t)NS_PER_S;
	*unix_ns += llround(g_ascii_strtod(fraction, NULL) * (double)NS_PER_S);
	return true;
}

static bool parse_offset(const char *length, int64_t origin_unix_ns, int sign, int64_t *unix_ns,
			 GError **error)
{
	g_autofree char *lower = g_ascii_strdown(length, -1);
	uint64_t length_ns;

	if (!duration_parse(g_strstrip(lower), &length_ns))
		return fail_usage(error, "\"%s\" is not a length of time such as 90s, 10 min or 2h",
				  lower);
	*unix_ns = origin_unix_ns + sign * (int64_t)length_ns;
	return true;
}

bool instant_parse(const char *text, const struct wall_clock *clock, int64_t since_unix_ns,
		   int64_t *unix_ns, GError **error)
{
	g_autofree char *copy = g_strstrip(g_strdup(text));
	size_t length = strlen(copy), suffix = strlen("ago");
	uint64_t length_ns;

	if (g_ascii_strcasecmp(copy, "now") == 0) {
		*unix_ns = clock->now_unix_ns;
		return true;
	}
	if (*copy == '@')
		return parse_epoch(copy + 1, unix_ns, error);
	if (*copy == '-' || g_str_has_prefix(copy, "now-"))
		return parse_offset(strchr(copy, '-') + 1, clock->now_unix_ns, -1, unix_ns, error);
	if (*copy == '+' && since_unix_ns)
		return parse_offset(copy + 1, since_unix_ns, 1, unix_ns, error);
	if (length > suffix && g_ascii_strcasecmp(copy + length - suffix, "ago") == 0) {
		copy[length - suffix] = '\0';
		return parse_offset(copy, clock->now_unix_ns, -1, unix_ns, error);
	}
	if (length && g_ascii_isalpha(copy[length - 1]) && duration_parse(copy, &length_ns))
		return fail_usage(error, "that is a length of time; for that long ago, write -%s",
				  copy);
	return parse_calendar(copy, clock, since_unix_ns, unix_ns, error);
}
