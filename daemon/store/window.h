/* A window's row in the database: its times, and where its names are. part.h has its contents. */
#pragma once

#include "daemon/store/dictionary.h"

/* Dates this close are the same: each is a sum of two clocks that cannot be read at once. */
#define WINDOW_SLACK_NS (STORE_SECOND_NS / 500)

struct window {
	int64_t begin_ns; /* on the store's clock, which never steps */
	int64_t end_ns;
	int64_t since_unix_ns; /* as the wall clock had it then */
	int64_t until_unix_ns;
	struct dictionary_key dictionary;
	int64_t sweep_millihertz;
	bool damaged; /* found to be so; this is not stored */
};

/* Dates @window by its place on the store's clock. */
static inline void window_date(struct window *window, int64_t shift_ns)
{
	window->since_unix_ns = (int64_t)((uint64_t)window->begin_ns + shift_ns);
	window->until_unix_ns = (int64_t)((uint64_t)window->end_ns + shift_ns);
}

/* Whether a profile can have its dates. None begins before 1970. */
static inline bool window_has_dates(const struct window *window)
{
	return window->since_unix_ns >= 0 && window->since_unix_ns < window->until_unix_ns &&
	       window->until_unix_ns < INT64_MAX / 2;
}

static inline int64_t window_slot(const struct window *window, int64_t slot_ns)
{
	return (window->since_unix_ns / 2 + window->until_unix_ns / 2) / slot_ns;
}

/* A merged window has no hole in it, and one date. */
static inline bool window_joins(const struct window *before, const struct window *next,
				int64_t slot_ns)
{
	return before->end_ns == next->begin_ns &&
	       ABS(next->since_unix_ns - before->until_unix_ns) <= WINDOW_SLACK_NS &&
	       window_slot(before, slot_ns) == window_slot(next, slot_ns);
}

#define WINDOW_COLUMNS \
	"begin_ns, end_ns, since_unix_ns, until_unix_ns, tier, dictionary, sweep_millihertz"

/*
 * The struct window of each row of a query for WINDOW_COLUMNS. Frees @statement. Rows whose times
 * are absurd are left out, and the writer deletes them.
 */
GArray *windows_fetch(struct database *database, sqlite3_stmt *statement);

/* After reading @window: if one of its records has failed @database, marks the window instead. */
void window_check(struct database *database, struct window *window);
uint32_t windows_count_damaged(const GArray *windows);

/* Writes @profile, with its names in @draft. @window gives its place on the store's clock. */
void window_insert(struct database *database, struct window window, const struct profile *profile,
		   struct dictionary_draft *draft);

/* Deletes the windows that begin from @first_ns to @last_ns. */
void windows_delete(struct database *database, int64_t first_ns, int64_t last_ns);
