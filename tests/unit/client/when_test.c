#include "client/cli/errors.h"
#include "client/cli/when.h"
#include "client/source/source.h"

#include <criterion/criterion.h>

#define NOON "2026-12-25T12:00:00+01:00"
/* Berlin's rules, spelled out so that the tests need no zone files. */
#define ZONE "CET-1CEST,M3.5.0,M10.5.0/3"

static int64_t unix_ns(const char *rfc3339)
{
	g_autoptr(GDateTime) time = rfc3339 ? g_date_time_new_from_iso8601(rfc3339, NULL) : NULL;

	return time ? (g_date_time_to_unix(time) * G_USEC_PER_SEC +
		       g_date_time_get_microsecond(time)) *
			       1000
		    : 0;
}

/* @line has its words between bars. */
static bool read_at(const char *now, const char *line, struct selection *selection, GError **error)
{
	static const struct option_group *const groups[] = {&source_when_options, NULL};
	g_autoptr(GTimeZone) zone = g_time_zone_new_identifier(ZONE);
	g_auto(GStrv) words = g_strsplit(line, "|", -1);
	g_autoptr(arguments_t) arguments = arguments_parse(groups, words, error);

	*selection = (struct selection){0};
	return arguments &&
	       when_read(arguments, "", &(struct wall_clock){unix_ns(now), zone}, selection, error);
}

static void expect_period(const char *now, const char *line, const char *since, const char *until)
{
	g_autoptr(GError) error = NULL;
	struct selection selection;

	cr_expect(read_at(now, line, &selection, &error), "%s: %s", line,
		  error ? error->message : "");
	cr_expect_eq(selection.since_unix_ns, unix_ns(since), "%s: since is %" G_GINT64_FORMAT,
		     line, selection.since_unix_ns);
	cr_expect_eq(selection.until_unix_ns, unix_ns(until), "%s: until is %" G_GINT64_FORMAT,
		     line, selection.until_unix_ns);
}

static void expect_refusal(const char *now, const char *line, const char *reason)
{
	g_autoptr(GError) error = NULL;
	struct selection selection;

	cr_assert_not(read_at(now, line, &selection, &error), "%s", line);
	cr_expect_eq(error_exit_status(error), 2, "%s", line);
	cr_expect_not_null(strstr(error->message, reason), "%s: %s", line, error->message);
}

Test(when, times_are_read_as_people_and_logs_write_them)
{
	static const char *const cases[][2] = {
		{"03:12", "2026-12-25T02:12:00Z"},
		{"3:12:07.25", "2026-12-25T02:12:07.25Z"},
		{"23:00", "2026-12-24T22:00:00Z"},
		{"11pm", "2026-12-24T22:00:00Z"},
		{"12:30 AM", "2026-12-24T23:30:00Z"},
		{"yesterday", "2026-12-23T23:00:00Z"},
		{"Yesterday 03:00", "2026-12-24T02:00:00Z"},
		{"03:00 yesterday", "2026-12-24T02:00:00Z"},
		{"today at 03:00", "2026-12-25T02:00:00Z"},
		{"2026-12-24", "2026-12-23T23:00:00Z"},
		{" 2026-12-24 03:12 ", "2026-12-24T02:12:00Z"},
		{"2026-07-01 03:12", "2026-07-01T01:12:00Z"},
		{"2026-12-24T03:12:00Z", "2026-12-24T03:12:00Z"},
		{"2026-12-24t03:12:00.5-05:30", "2026-12-24T08:42:00.5Z"},
		{"2026-12-24 03:12:00,125 +0200", "2026-12-24T01:12:00.125Z"},
		{"11:30 UTC", "2026-12-24T11:30:00Z"},
		{"Thu 2026-12-24 03:12:00 CET", "2026-12-24T02:12:00Z"},
		{"Dec 24 03:12:01", "2026-12-24T02:12:01Z"},
		{"Dec 31 03:12", "2025-12-31T02:12:00Z"},
		{"Thu, 24 Dec 2026 03:12:00 GMT", "2026-12-24T03:12:00Z"},
		{"24/12/2026 03:12", "2026-12-24T02:12:00Z"},
		{"12/24/2026 03:12", "2026-12-24T02:12:00Z"},
		{"-2h", "2026-12-25T09:00:00Z"},
		{"now-1h30m", "2026-12-25T09:30:00Z"},
		{"10 min ago", "2026-12-25T10:50:00Z"},
		{"2 Days ago", "2026-12-23T11:00:00Z"},
		{"@1798000000.5", "2026-12-23T04:26:40.5Z"},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *line = g_strconcat("--since|", cases[i][0], NULL);

		expect_period(NOON, line, cases[i][1], NULL);
	}
}

Test(when, until_follows_since_across_midnight)
{
	expect_period(NOON, "--since|23:00|--until|01:00", "2026-12-24T22:00:00Z",
		      "2026-12-25T00:00:00Z");
	expect_period(NOON, "--since|2026-12-20 23:00|--until|01:00", "2026-12-20T22:00:00Z",
		      "2026-12-21T00:00:00Z");
	expect_period(NOON, "--since|2026-12-20 03:00|--until|04:00", "2026-12-20T02:00:00Z",
		      "2026-12-20T03:00:00Z");
	expect_period(NOON, "--since|03:00|--until|+90s", "2026-12-25T02:00:00Z",
		      "2026-12-25T02:01:30Z");
	expect_period(NOON, "--since|-1h|--until|now", "2026-12-25T10:00:00Z", NULL);
	expect_period(NOON, "--since|11:00|--until|13:00", "2026-12-25T10:00:00Z", NULL);
}

Test(when, last_gives_around_and_until_their_length)
{
	expect_period(NOON, "--around|03:12", "2026-12-25T02:11:00Z", "2026-12-25T02:13:00Z");
	expect_period(NOON, "--around|03:12|--last|10s", "2026-12-25T02:11:55Z",
		      "2026-12-25T02:12:05Z");
	expect_period(NOON, "--around|now", "2026-12-25T10:59:00Z", NULL);
	expect_period(NOON, "--until|03:12", "2026-12-25T02:11:00Z", "2026-12-25T02:12:00Z");
	expect_period(NOON, "--until|-1h|--last|1h", "2026-12-25T09:00:00Z",
		      "2026-12-25T10:00:00Z");
}

Test(when, a_change_of_the_clocks_is_never_guessed_at)
{
	const char *autumn = "2026-10-25T12:00:00+01:00", *spring = "2026-03-29T12:00:00+02:00";

	expect_refusal(autumn, "--since|02:30",
		       "add +02:00 for the first or +01:00 for the second");
	expect_refusal("2026-10-25T02:10:00+01:00", "--since|02:30", "came twice");
	expect_refusal(spring, "--since|02:30", "went forward over that time on 2026-03-29");
	expect_period(autumn, "--since|02:30+02:00", "2026-10-25T00:30:00Z", NULL);
	expect_period(autumn, "--since|02:30 CET", "2026-10-25T01:30:00Z", NULL);
	expect_period(autumn, "--since|01:59|--until|03:00", "2026-10-24T23:59:00Z",
		      "2026-10-25T02:00:00Z");
	expect_period(spring, "--since|yesterday 12:00", "2026-03-28T11:00:00Z", NULL);
}

Test(when, mistakes_are_refused_with_the_reason)
{
	static const char *const cases[][2] = {
		{"--since|01/02/2026", "write 2026-01-02 or 2026-02-01"},
		{"--since|01/02/26 03:12", "different ways"},
		{"--since|2026-02-30", "no such day"},
		{"--since|9999-01-01", "no such day"},
		{"--since|25:00", "no clock shows"},
		{"--since|03:12 IST", "not unique"},
		{"--since|03:12 UTC+2", "not a known zone"},
		{"--since|03:12 Mars/Olympus", "not a known zone"},
		{"--since|2026-12-24 03:12 yesterday", "two days"},
		{"--since|2h", "write -2h"},
		{"--since|-2 fortnights", "not a length"},
		{"--since|@1798000000000", "seconds since 1970"},
		{"--since|teatime", "such as 03:12"},
		{"--since|0312", "such as 03:12"},
		{"--since|\xff", "such as 03:12"},
		{"--since|today 13:00", "still to come"},
		{"--around|2027-01-01", "still to come"},
		{"--since|11:00|--until|10:00", "still to come"},
		{"--since|-1h|--until|-2h", "is not after"},
		{"--since|-1h|--last|5m", "do not go together"},
		{"--around|-1h|--until|now", "do not go together"},
		{"--since|yesterday|23:00", "quotes"},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
		expect_refusal(NOON, cases[i][0], cases[i][1]);
}
