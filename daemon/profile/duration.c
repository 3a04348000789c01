#include "daemon/profile/duration.h"

#include <glib.h>
#include <math.h>

#define NS_PER_MINUTE (60 * NS_PER_S)
#define NS_PER_HOUR (60 * NS_PER_MINUTE)
#define NS_PER_DAY (24 * NS_PER_HOUR)
#define MAX_NS (3650 * NS_PER_DAY)

/* A name comes before any that it starts with. */
static const struct {
	const char *name;
	uint64_t ns;
} units[] = {
	{"ms", NS_PER_MS}, {"min", NS_PER_MINUTE}, {"m", NS_PER_MINUTE}, {"sec", NS_PER_S},
	{"s", NS_PER_S},   {"h", NS_PER_HOUR},	   {"d", NS_PER_DAY},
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
	for (size_t i = 0; i < G_N_ELEMENTS(units); i++) {
		if (g_str_has_prefix(*text, units[i].name)) {
			*text += strlen(units[i].name);
			*text += strspn(*text, " ");
			return units[i].ns;
		}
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
