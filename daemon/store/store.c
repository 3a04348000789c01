#include "daemon/store/store.h"

#include "daemon/store/directory.h"
#include "daemon/store/fold.h"
#include "daemon/store/ration.h"
#include "daemon/store/sources.h"
#include "daemon/store/sum.h"

#include <unistd.h>

/* A dictionary too small for the code that a host runs is soon begun again, at a cost to readers.
 */
#define DICTIONARY_BASE_BYTES ((size_t)1 << 20)
#define DICTIONARY_BYTES_PER_CPU ((size_t)1280 << 10)
#define DICTIONARY_MAX_BYTES ((size_t)96 << 20)

/* Room within the bound for SQLite's log and its index, and for the next window. */
#define MARGIN_BYTES ((size_t)512 << 10)
#define MARGIN_SHARE 64
#define MAX_FREE_PAGES 256
/* After a long stop there is a backlog, which must not hold up the next window. */
#define MERGES_AT_ONCE 4
#define MAX_WINDOWS_MERGED 1024
/* Enough to find one whose times are not damaged. */
#define LATEST_WINDOWS 64

static const struct tier {
	int64_t window_ns; /* of the finest, whatever the writer chooses */
	int64_t keep_ns;
	int64_t dictionary_ns;
} tiers[N_TIERS] = {
	{0, NS_PER_HOUR, NS_PER_HOUR},
	{NS_PER_MINUTE, NS_PER_DAY, 6 * NS_PER_HOUR},
	{10 * NS_PER_MINUTE, 0, NS_PER_DAY},
};

struct store {
	int lock_fd;
	struct database database;
	int64_t max_age_ns;
	int64_t max_bytes;
	size_t dictionary_bytes;
	int64_t clock_offset_ns; /* from the monotonic clock to the store's */
	char *unwritten_boot_id; /* until the file has that offset */
	int64_t slept_ns;
	int64_t end_ns;		       /* of the last window that it was opened with */
	struct dictionary_draft draft; /* the finest tier's; the others are loaded when needed */
};

/*
 * Within a boot the store's clock is the monotonic one, so no setting of the wall clock can age a
 * window or put it out of order. Only between boots is there nothing else to go by, and then
 * a wrong clock may age the store by half its span at most.
 */
static void store_set_clock(struct store *store, const struct store_options *options)
{
	struct database *database = &store->database;
	g_autoptr(GArray) latest = windows_fetch(
		database, database_prepare(database,
					   "SELECT " WINDOW_COLUMNS
					   " FROM windows ORDER BY begin_ns DESC LIMIT ?1",
					   LATEST_WINDOWS));
	struct window last =
		latest->len ? g_array_index(latest, struct window, 0) : (struct window){0};
	sqlite3_stmt *find =
		database_prepare(database, "SELECT clock_offset_ns FROM boots WHERE id = ?1");
	int64_t now_ns = (int64_t)options->monotonic_ns;

	store->end_ns = last.end_ns;
	if (find)
		sqlite3_bind_text(find, 1, options->boot_id, -1, SQLITE_STATIC);
	store->clock_offset_ns = database_finish(database, find);
	if (store->clock_offset_ns && store->clock_offset_ns >= last.end_ns - now_ns &&
	    store->clock_offset_ns < INT64_MAX / 2)
		return;

	int64_t pause_ns = options->unix_ns - last.until_unix_ns;

	if (latest->len)
		pause_ns = MIN(pause_ns, (int64_t)(options->max_age_ns / 2));
	store->clock_offset_ns = last.end_ns + MAX(pause_ns, STORE_SECOND_NS) - now_ns;
	store->unwritten_boot_id = g_strdup(options->boot_id);
}

static void store_write_boot(struct store *store)
{
	struct database *database = &store->database;

	if (!store->unwritten_boot_id)
		return;
	database_run(database, "BEGIN IMMEDIATE");
	database_run(database, "DELETE FROM boots");

	sqlite3_stmt *insert = database_prepare(
		database, "INSERT INTO boots (clock_offset_ns, id) VALUES (?1, ?2)",
		store->clock_offset_ns);

	if (insert)
		sqlite3_bind_text(insert, 2, store->unwritten_boot_id, -1, SQLITE_STATIC);
	database_finish(database, insert);
	database_run(database, "COMMIT");
	if (!database->error)
		g_clear_pointer(&store->unwritten_boot_id, g_free);
}

static bool store_is_full(const struct store *store)
{
	return g_error_matches(store->database.error, STORE_ERROR, STORE_ERROR_FULL);
}

void store_set_limits(struct store *store, uint64_t max_age_ns, size_t max_bytes)
{
	size_t margin_bytes = MARGIN_BYTES + max_bytes / MARGIN_SHARE;

	store->max_age_ns = (int64_t)max_age_ns;
	store->max_bytes = (int64_t)max_bytes - (int64_t)margin_bytes;
}

struct store *store_open(const struct store_options *options, GError **error)
{
	g_autoptr(store_t) store = g_new0(struct store, 1);

	store->lock_fd = directory_lock(options->directory, error);
	if (store->lock_fd < 0)
		return NULL;
	store_set_limits(store, options->max_age_ns, options->max_bytes);
	store->dictionary_bytes =
		MIN(DICTIONARY_BASE_BYTES + options->n_cpus * DICTIONARY_BYTES_PER_CPU,
		    DICTIONARY_MAX_BYTES);
	database_open(&store->database, options->directory, true);
	store->database.damage = options->damage;
	store_set_clock(store, options);
	if (!database_check(&store->database, error))
		return NULL;
	store_write_boot(store);
	/* What is there can be read all the same, and the first window tries again. */
	if (store_is_full(store))
		database_check(&store->database, NULL);
	return database_check(&store->database, error) ? g_steal_pointer(&store) : NULL;
}

void store_close(struct store *store)
{
	if (!store)
		return;
	dictionary_draft_clear(&store->draft);
	database_close(&store->database);
	if (store->lock_fd >= 0)
		close(store->lock_fd);
	g_free(store->unwritten_boot_id);
	g_free(store);
}

void store_set_slept_ns(struct store *store, int64_t slept_ns)
{
	store->slept_ns = slept_ns;
}

void store_doubt_names(struct store *store)
{
	dictionary_draft_clear(&store->draft);
}

uint64_t store_get_end_ns(const struct store *store)
{
	return MAX(store->end_ns - store->clock_offset_ns, 0);
}

static void store_insert(struct store *store, int64_t tier, struct window window,
			 const struct profile *profile, struct dictionary_draft *draft)
{
	dictionary_draft_open(draft, &store->database,
			      (struct dictionary_key){tier, window.begin_ns},
			      store->dictionary_bytes, tiers[tier].dictionary_ns);
	window_insert(&store->database, window, profile, draft);
}

/* Has a row for the first window of this boot, and for the first after each suspend. */
static void store_write_wake(struct store *store, int64_t begin_ns)
{
	struct database *database = &store->database;

	database_run(database, "CREATE TABLE IF NOT EXISTS wakes (begin_ns INTEGER PRIMARY KEY,"
			       " clock_offset_ns INTEGER NOT NULL, slept_ns INTEGER NOT NULL)");
	if (database_run(database,
			 "SELECT count(*) FROM wakes WHERE clock_offset_ns = ?1 AND slept_ns >= ?2",
			 store->clock_offset_ns, store->slept_ns - WINDOW_SLACK_NS))
		return;
	database_run(database, "DELETE FROM wakes WHERE clock_offset_ns != ?1",
		     store->clock_offset_ns);
	database_run(database, "REPLACE INTO wakes VALUES (?1, ?2, ?3)", begin_ns,
		     store->clock_offset_ns, store->slept_ns);
}

/* Deleting goes through the log, which cannot grow but can be emptied and used again. */
static void store_make_room(struct store *store, uint64_t now_ns)
{
	database_run(&store->database, "PRAGMA wal_checkpoint(PASSIVE)");
	database_check(&store->database, NULL);
	store_maintain(store, now_ns, NULL);
}

bool store_append(struct store *store, struct profile *window, uint64_t since_ns, uint64_t until_ns,
		  GError **error)
{
	struct window place = {(int64_t)since_ns + store->clock_offset_ns,
			       (int64_t)until_ns + store->clock_offset_ns};

	ration_stalls(window, ration_of_window(window));
	store_write_boot(store);
	database_run(&store->database, "BEGIN IMMEDIATE");
	store_write_wake(store, place.begin_ns);
	sources_note(&store->database, place.begin_ns, store->clock_offset_ns);
	store_insert(store, 0, place, window, &store->draft);
	database_run(&store->database, "COMMIT");

	bool is_full = store_is_full(store);

	if (database_check(&store->database, error))
		return true;
	dictionary_draft_clear(&store->draft);
	if (is_full)
		store_make_room(store, until_ns);
	return false;
}

/* The oldest windows of @tier that make one of the next, if they are all due. */
static GArray *store_find_due(struct store *store, int64_t tier, int64_t now_ns)
{
	int64_t slot_ns = tiers[tier + 1].window_ns;
	GArray *windows = windows_fetch(
		&store->database,
		database_prepare(&store->database,
				 "SELECT " WINDOW_COLUMNS
				 " FROM windows WHERE tier = ?1 AND begin_ns < "
				 "(SELECT min(begin_ns) FROM windows WHERE tier = ?1) + ?2 "
				 "ORDER BY begin_ns LIMIT ?3",
				 tier, 2 * slot_ns, MAX_WINDOWS_MERGED));
	const struct window *all = (const void *)windows->data;
	uint32_t count = MIN(windows->len, 1);

	while (count < windows->len && window_joins(&all[count - 1], &all[count], slot_ns))
		count++;
	if (count && all[count - 1].end_ns > now_ns - tiers[tier].keep_ns)
		count = 0;
	return g_array_set_size(windows, count);
}

/* They cannot be merged, and would hold up all after them. Their time stays a gap. */
static void store_drop_damaged(struct store *store, const GArray *windows)
{
	database_run(&store->database, "BEGIN IMMEDIATE");
	for (uint32_t i = 0; i < windows->len; i++) {
		const struct window *window = &g_array_index(windows, struct window, i);

		if (window->damaged)
			windows_delete(&store->database, window->begin_ns, window->begin_ns);
	}
	dictionaries_collect(&store->database);
	database_run(&store->database, "COMMIT");
	store_doubt_names(store);
}

/* Returns whether anything was due. */
static bool store_merge(struct store *store, int64_t tier, int64_t now_ns)
{
	g_autoptr(GArray) windows = store_find_due(store, tier, now_ns);
	struct store_request everything = {&(struct selection){.period_buckets = 1}, true};
	struct dictionary_draft draft = {0};

	if (!windows->len)
		return false;

	struct window first = g_array_index(windows, struct window, 0);
	struct window last = g_array_index(windows, struct window, windows->len - 1);
	g_autoptr(profile_t) merged =
		windows_sum(&store->database, windows, &everything, true).profile;

	if (windows_count_damaged(windows)) {
		store_drop_damaged(store, windows);
		return true;
	}
	ration_stalls(merged, ration_of_window(merged));
	merged = window_fold(merged);
	database_run(&store->database, "BEGIN IMMEDIATE");
	windows_delete(&store->database, first.begin_ns, last.begin_ns);
	store_insert(store, tier + 1, (struct window){first.begin_ns, last.end_ns}, merged, &draft);
	dictionaries_collect(&store->database);
	database_run(&store->database, "COMMIT");
	dictionary_draft_clear(&draft);
	return true;
}

static int64_t store_used_bytes(struct store *store)
{
	return database_run(&store->database,
			    "SELECT (page_count - freelist_count) * page_size "
			    "FROM pragma_page_count, pragma_freelist_count, pragma_page_size");
}

/* Returns whether there was a window to drop. */
static bool store_drop_oldest(struct store *store, int64_t now_ns)
{
	struct database *database = &store->database;
	g_autoptr(GArray) oldest = windows_fetch(
		database, database_prepare(database, "SELECT " WINDOW_COLUMNS
						     " FROM windows ORDER BY begin_ns LIMIT 1"));
	const struct window *window = (const void *)oldest->data;

	if (!oldest->len || (window->end_ns > now_ns - store->max_age_ns &&
			     store_used_bytes(store) <= store->max_bytes))
		return false;
	database_run(database, "BEGIN IMMEDIATE");
	windows_delete(database, window->begin_ns, window->begin_ns);
	dictionaries_collect(database);
	database_run(database, "COMMIT");
	return true;
}

bool store_maintain(struct store *store, uint64_t now_ns, GError **error)
{
	struct database *database = &store->database;
	int64_t clock_ns = (int64_t)now_ns + store->clock_offset_ns;

	while (store_drop_oldest(store, clock_ns))
		continue;
	for (int64_t tier = 0; tier < N_TIERS - 1; tier++) {
		for (int i = 0; i < MERGES_AT_ONCE && store_merge(store, tier, clock_ns); i++)
			continue;
	}
	/* A few free pages are kept for the next windows, unless the file is at its bound. */
	if (database_run(database,
			 "SELECT freelist_count > iif(page_count * page_size > ?1, 0, ?2) "
			 "FROM pragma_page_count, pragma_freelist_count, pragma_page_size",
			 store->max_bytes, MAX_FREE_PAGES))
		database_run(database, "PRAGMA incremental_vacuum");
	return database_check(database, error);
}

bool store_get_usage(struct store *store, struct store_usage *usage, GError **error)
{
	struct database *database = &store->database;
	struct store_usage found = {
		store_used_bytes(store),
		database_run(database, "SELECT count(*) FROM windows"),
		database_run(database,
			     "SELECT since_unix_ns FROM windows ORDER BY begin_ns LIMIT 1"),
		store->unwritten_boot_id ? store->clock_offset_ns : 0,
	};

	if (!database_check(database, error))
		return false;
	*usage = found;
	return true;
}
