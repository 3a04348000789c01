/* Points in time as people write them. docs/commands.md lists the forms. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* What "now", "yesterday" and "03:12" are relative to. */
struct wall_clock {
	int64_t now_unix_ns;
	GTimeZone *zone;
};

/*
 * A time of day alone is its most recent occurrence; or, if @since_unix_ns is not 0, the first one
 * after that. The error is a usage error that gives the reason, but names neither option nor text.
 */
bool instant_parse(const char *text, const struct wall_clock *clock, int64_t since_unix_ns,
		   int64_t *unix_ns, GError **error);

/* "2026-12-24 03:12:00 CET". */
char *instant_format(int64_t unix_ns, GTimeZone *zone);
