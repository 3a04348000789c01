/*
 * History on disk: a row of windows, each the profile of the whole host over a stretch of time.
 * docs/storage.md describes the format.
 *
 * A store belongs to the one thread that writes it. Readers are separate (reader.h). It reads no
 * clock: all time is passed in.
 */
#pragma once

#include "daemon/profile/duration.h"
#include "daemon/profile/profile.h"

#define STORE_ERROR (store_error_quark())
GQuark store_error_quark(void);

enum store_error {
	STORE_ERROR_FAILED,
	STORE_ERROR_FULL,
	STORE_ERROR_DAMAGED, /* as a whole */
	STORE_ERROR_RECORD,  /* one cannot be decoded, in a sound database */
	STORE_ERROR_NEWER,
	STORE_ERROR_IN_USE,
};

#define STORE_FILE "history.db"
/* The store's times are signed. */
#define STORE_SECOND_NS ((int64_t)NS_PER_S)
#define STORE_MINUTE_NS ((int64_t)NS_PER_MINUTE)

#define STORE_DEFAULT_AGE_NS (7 * (int64_t)NS_PER_DAY)
#define STORE_DEFAULT_BYTES ((size_t)512 << 20)

struct store;

/* Is told of a window that cannot be decoded, each time that it is met. @note may be NULL. */
struct damage_listener {
	void (*note)(void *data, int64_t window_id);
	void *data;
};

struct store_options {
	const char *directory; /* made if need be */
	uint64_t max_age_ns;
	size_t max_bytes;
	unsigned int n_cpus; /* a larger host gets more memory for names */

	/* The present. Monotonic times compare only within one boot. */
	const char *boot_id;
	uint64_t monotonic_ns;
	int64_t unix_ns;

	struct damage_listener damage;
};

struct store_usage {
	uint64_t bytes;
	uint64_t windows;
	int64_t since_unix_ns;	    /* of the oldest window; 0 without one */
	int64_t unwritten_clock_ns; /* for store_reader_set_clock(); 0 once the file has it */
};

/* A store that is damaged, newer or in use is left as it is. One on a full disk opens. */
struct store *store_open(const struct store_options *options, GError **error);
void store_close(struct store *store);
typedef struct store store_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(store_t, store_close)

/*
 * Adds all of a window or none of it. @window is dated by its info, lasted from @since_ns to
 * @until_ns on the monotonic clock, and has its peaks as a SERIES_PERIOD of one bucket. On a
 * full disk it drops what has expired, which may make room for the next attempt. @window loses
 * the stalls that there is no room for.
 */
bool store_append(struct store *store, struct profile *window, uint64_t since_ns, uint64_t until_ns,
		  GError **error);

/* How long the host has been suspended in this boot, as of the next window. */
void store_set_slept_ns(struct store *store, int64_t slept_ns);

/* After a reader has met damage: the next window checks the names that it would build on. */
void store_doubt_names(struct store *store);

/* The monotonic time from which windows may be added: another daemon may have written up to it. */
uint64_t store_get_end_ns(const struct store *store);

/* Drops what is beyond the bounds, and merges a few of the windows that are due. */
bool store_maintain(struct store *store, uint64_t now_ns, GError **error);

bool store_get_usage(struct store *store, struct store_usage *usage, GError **error);

/* Renames the files of a store that is not open, so that a new one can begin. Gives the new path.
 */
char *store_set_aside(const char *directory, int64_t unix_ns, GError **error);

/* They apply from the next store_maintain() on. */
void store_set_limits(struct store *store, uint64_t max_age_ns, size_t max_bytes);
