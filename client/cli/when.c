#include "client/cli/when.h"

#include "client/cli/errors.h"
#include "daemon/profile/duration.h"

/* Enough to hold the whole minute that "03:12" names, and the one before it. */
#define AROUND_NS (120 * NS_PER_S)
#define MAX_OVERSHOOT_NS (12 * (int64_t)NS_PER_HOUR)

enum when_option {
	WHEN_LAST,
	WHEN_SINCE,
	WHEN_UNTIL,
	WHEN_AROUND,
	WHEN_AT,
	N_WHEN_OPTIONS,
};

struct when {
	const struct wall_clock *clock;
	char names[N_WHEN_OPTIONS][32];
	const char *values[N_WHEN_OPTIONS];
};

static bool check_conflicts(const struct when *when, GError **error)
{
	static const enum when_option conflicts[][2] = {
		{WHEN_SINCE, WHEN_LAST}, {WHEN_SINCE, WHEN_AROUND}, {WHEN_UNTIL, WHEN_AROUND}};

	for (size_t i = 0; i < G_N_ELEMENTS(conflicts); i++) {
		if (when->values[conflicts[i][0]] && when->values[conflicts[i][1]])
			return fail_usage(error, "--%s and --%s do not go together; leave one out",
					  when->names[conflicts[i][0]],
					  when->names[conflicts[i][1]]);
	}
	return true;
}

/* Leaves *@unix_ns alone if the option was not given. */
static bool read_instant(const struct when *when, enum when_option option, int64_t since_unix_ns,
			 int64_t *unix_ns, GError **error)
{
	const char *text = when->values[option];

	if (!text || instant_parse(text, when->clock, since_unix_ns, unix_ns, error))
		return true;
	g_prefix_error(error, "--%s cannot be \"%s\": ", when->names[option], text);
	return false;
}

static bool check_past(const struct when *when, enum when_option option, int64_t unix_ns,
		       GError **error)
{
	if (unix_ns <= when->clock->now_unix_ns)
		return true;

	g_autofree char *then = instant_format(unix_ns, when->clock->zone);
	g_autofree char *now = instant_format(when->clock->now_unix_ns, when->clock->zone);

	return fail_usage(error, "--%s is %s, which is still to come; it is now %s",
			  when->names[option], then, now);
}

/* A period may reach into the future, but "11:00 until 10:00" tomorrow is two times swapped. */
static bool may_overshoot(const struct when *when, int64_t since_ns, int64_t until_ns)
{
	return since_ns && until_ns - when->clock->now_unix_ns <= MAX_OVERSHOOT_NS;
}

static bool check_order(const struct when *when, int64_t since_ns, int64_t until_ns, GError **error)
{
	if (!since_ns || !until_ns)
		return true;

	g_autofree char *since = instant_format(since_ns, when->clock->zone);
	g_autofree char *until = instant_format(until_ns, when->clock->zone);

	if (until_ns <= since_ns)
		return fail_usage(error, "--%s, %s, is not after --%s, %s; give a later one",
				  when->names[WHEN_UNTIL], until, when->names[WHEN_SINCE], since);
	return true;
}

static bool read_period(const struct when *when, uint64_t last_ns, struct selection *selection,
			GError **error)
{
	int64_t since_ns = 0, until_ns = 0, around_ns = 0;

	if (!read_instant(when, WHEN_SINCE, 0, &since_ns, error) ||
	    !read_instant(when, WHEN_UNTIL, since_ns, &until_ns, error) ||
	    !read_instant(when, WHEN_AROUND, 0, &around_ns, error) ||
	    !check_past(when, WHEN_SINCE, since_ns, error) ||
	    !check_past(when, WHEN_AROUND, around_ns, error) ||
	    !check_past(when, WHEN_UNTIL, may_overshoot(when, since_ns, until_ns) ? 0 : until_ns,
			error) ||
	    !check_order(when, since_ns, until_ns, error))
		return false;

	int64_t length_ns = (int64_t)(last_ns ?: around_ns ? AROUND_NS : SELECTION_DEFAULT_LAST_NS);

	if (around_ns)
		until_ns = around_ns + length_ns / 2;
	if (until_ns && !since_ns)
		since_ns = MAX(until_ns - length_ns, 1);
	selection->since_unix_ns = since_ns;
	selection->until_unix_ns = until_ns < when->clock->now_unix_ns ? until_ns : 0;
	selection->last_ns = since_ns ? 0 : last_ns;
	return true;
}

bool when_read(const struct arguments *arguments, const char *prefix,
	       const struct wall_clock *clock, struct selection *selection, GError **error)
{
	static const char *const names[WHEN_AT] = {"last", "since", "until", "around"};
	struct when when = {clock};
	uint64_t last_ns = 0;

	for (enum when_option option = 0; option < WHEN_AT; option++) {
		g_snprintf(when.names[option], sizeof(when.names[option]), "%s%s", prefix,
			   names[option]);
		when.values[option] = arguments_get(arguments, when.names[option]);
	}
	return check_conflicts(&when, error) &&
	       arguments_get_duration(arguments, when.names[WHEN_LAST], &last_ns, error) &&
	       read_period(&when, last_ns, selection, error);
}

bool when_read_now(const struct arguments *arguments, const char *prefix,
		   struct selection *selection, GError **error)
{
	g_autoptr(GTimeZone) zone = g_time_zone_new_local();
	struct wall_clock clock = {g_get_real_time() * 1000, zone};

	return when_read(arguments, prefix, &clock, selection, error);
}

bool when_read_moment(const struct arguments *arguments, int64_t *unix_ns, GError **error)
{
	g_autoptr(GTimeZone) zone = g_time_zone_new_local();
	struct wall_clock clock = {g_get_real_time() * 1000, zone};
	struct when when = {
		&clock, {[WHEN_AT] = "at"}, {[WHEN_AT] = arguments_get(arguments, "at")}};

	if (!when.values[WHEN_AT])
		return true;
	return read_instant(&when, WHEN_AT, 0, unix_ns, error) &&
	       check_past(&when, WHEN_AT, *unix_ns, error) &&
	       (*unix_ns > 1 || fail_usage(error, "--at is before 1970; give a later time"));
}
