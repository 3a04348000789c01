#include "daemon/profile/duration.h"

#include <glib.h>
#include <math.h>

#define MAX_NS (3650 * NS_PER_DAY)

static const struct {
	const char *names[6];
	uint64_t ns;
} units[] = {
	{{"ms"}, NS_PER_MS},
	{{"s", "sec", "secs", "second", "seconds"}, NS_PER_S},
	{{"m", "min", "mins", "minute", "minutes"}, NS_PER_MINUTE},
	{{"h", "hr", "hrs", "hour", "hours"}, NS_PER_HOUR},
	{{"d", "day", "days"}, NS_PER_DAY},
	{{"w", "week", "weeks"}, 7 * NS_PER_DAY},
};

/* Not strtod() alone, which would also take signs, exponents, hex and "inf". */
static bool take_number(const char **text, double *number)
{
	size_t length = strspn(*text, "0123456789.");
	g_autofree char *digits = g_strndup(*text, length);
	char *end;

	*number = g_ascii_strtod(digits, &end);
	*text += length;
	*text += strspn(*text, " ");
	return length > 0 && *end == '\0';
}

/* 0 if no unit follows. */
static uint64_t take_unit(const char **text)
{
	size_t length = strspn(*text, G_CSET_a_2_z);
	g_autofree char *name = g_strndup(*text, length);

	*text += length;
	*text += strspn(*text, " ");
	for (size_t i = 0; i < G_N_ELEMENTS(units); i++) {
		if (g_strv_contains(units[i].names, name))
			return units[i].ns;
	}
	return 0;
}

bool duration_parse(const char *text, uint64_t *duration_ns)
{
	double total_ns = 0;

	for (bool first = true; *text; first = false) {
		double number;

		if (!take_number(&text, &number))
			return false;

		uint64_t unit_ns = first && !*text ? NS_PER_S : take_unit(&text);

		if (!unit_ns)
			return false;
		total_ns += number * (double)unit_ns;
	}
	if (total_ns < (double)NS_PER_MS || total_ns > (double)MAX_NS)
		return false;
	*duration_ns = llround(total_ns);
	return true;
}

static char *format_pair(uint64_t ns, uint64_t major_ns, const char *major, uint64_t minor_ns,
			 const char *minor)
{
	unsigned int n_major = ns / major_ns, n_minor = ns % major_ns / minor_ns;

	return n_minor ? g_strdup_printf("%u %s %u %s", n_major, major, n_minor, minor)
		       : g_strdup_printf("%u %s", n_major, major);
}

char *duration_format(uint64_t duration_ns)
{
	if (duration_ns >= NS_PER_DAY)
		return format_pair(duration_ns, NS_PER_DAY, "d", NS_PER_HOUR, "h");
	if (duration_ns >= NS_PER_HOUR)
		return format_pair(duration_ns, NS_PER_HOUR, "h", NS_PER_MINUTE, "min");
	if (duration_ns >= NS_PER_MINUTE)
		return format_pair(duration_ns, NS_PER_MINUTE, "min", NS_PER_S, "s");
	if (duration_ns >= NS_PER_S)
		return g_strdup_printf("%.3g s", (double)duration_ns / (double)NS_PER_S);
	return g_strdup_printf("%u ms", (unsigned int)(duration_ns / NS_PER_MS));
}
