#include "daemon/store/reader.h"

#include "daemon/store/coverage.h"
#include "daemon/store/sources.h"
#include "daemon/store/sum.h"

struct store_reader {
	struct database database;
	int64_t clock_offset_ns;
};

struct store_reader *store_reader_open(const char *directory, GError **error)
{
	g_autoptr(store_reader_t) reader = g_new0(struct store_reader, 1);

	database_open(&reader->database, directory, false);
	database_run(&reader->database, "BEGIN");
	reader->clock_offset_ns =
		database_run(&reader->database, "SELECT clock_offset_ns FROM boots");
	return database_check(&reader->database, error) ? g_steal_pointer(&reader) : NULL;
}

void store_reader_close(struct store_reader *reader)
{
	if (!reader)
		return;
	database_close(&reader->database);
	g_free(reader);
}

void store_reader_set_clock(struct store_reader *reader, int64_t unwritten_clock_ns)
{
	reader->clock_offset_ns = unwritten_clock_ns ?: reader->clock_offset_ns;
}

uint64_t store_reader_find_edge(struct store_reader *reader, uint64_t from_ns)
{
	return from_ns + database_run(&reader->database,
				      "SELECT max(end_ns - ?1, 0) FROM windows WHERE begin_ns < ?1 "
				      "ORDER BY begin_ns DESC LIMIT 1",
				      (int64_t)from_ns + reader->clock_offset_ns);
}

static bool periods_overlap(int64_t since_ns, int64_t until_ns, const struct window *window)
{
	int64_t shorter_ns = MIN(until_ns - since_ns, window->end_ns - window->begin_ns);

	return MIN(until_ns, window->end_ns) - MAX(since_ns, window->begin_ns) >
	       MIN(WINDOW_SLACK_NS, shorter_ns / 2);
}

/* @shift_ns leads from the store's clock to the wall clock as it is set at present. */
static bool request_takes(const struct store_request *request, const struct window *window,
			  int64_t shift_ns)
{
	const struct profile_info *recent =
		request->recent ? profile_get_info(request->recent) : NULL;
	struct window dated = {window->since_unix_ns, window->until_unix_ns};

	return periods_overlap(request->since_unix_ns, request->until_unix_ns, &dated) &&
	       !(recent && periods_overlap(recent->since_unix_ns - shift_ns,
					   recent->until_unix_ns - shift_ns, window));
}

/*
 * The store's clock stands still while the host sleeps, so a window is older by the sleep since.
 * How long before this boot a window was, only its dates can tell.
 */
static void reader_date_by_age(struct store_reader *reader, GArray *windows, int64_t shift_ns,
			       int64_t slept_ns)
{
	struct database *database = &reader->database;
	struct window *all = (void *)windows->data;
	uint32_t left = windows->len;

	if (!database_run(database, "SELECT count(*) FROM sqlite_schema WHERE name = 'wakes'"))
		return;

	g_autoptr(sqlite3_stmt) wakes =
		database_prepare(database,
				 "SELECT begin_ns, slept_ns FROM wakes WHERE clock_offset_ns = ?1 "
				 "AND slept_ns BETWEEN 0 AND ?2 ORDER BY begin_ns DESC",
				 reader->clock_offset_ns, slept_ns + WINDOW_SLACK_NS);

	while (database_step(database, wakes)) {
		int64_t since_ns = slept_ns - sqlite3_column_int64(wakes, 1);

		while (left && all[left - 1].begin_ns >= sqlite3_column_int64(wakes, 0))
			window_date(&all[--left],
				    shift_ns - (since_ns > WINDOW_SLACK_NS ? since_ns : 0));
	}
}

static GArray *reader_choose_windows(struct store_reader *reader,
				     const struct store_request *request)
{
	int64_t shift_ns = request->unix_offset_ns - reader->clock_offset_ns;
	GArray *windows = windows_fetch(
		&reader->database,
		database_prepare(&reader->database,
				 "SELECT " WINDOW_COLUMNS
				 " FROM windows WHERE iif(?1, end_ns > ?2, "
				 "until_unix_ns > ?3 AND since_unix_ns < ?4) ORDER BY begin_ns",
				 request->by_age, request->since_unix_ns - shift_ns,
				 request->since_unix_ns, request->until_unix_ns));
	uint32_t n_taken = 0;

	if (request->by_age)
		reader_date_by_age(reader, windows, shift_ns, request->slept_ns);
	for (uint32_t i = 0; i < windows->len; i++) {
		struct window window = g_array_index(windows, struct window, i);

		if (window_has_dates(&window) && request_takes(request, &window, shift_ns))
			g_array_index(windows, struct window, n_taken++) = window;
	}
	coverage_separate(g_array_set_size(windows, n_taken), request->recent, shift_ns);
	for (uint32_t i = windows->len; i-- > 0;) {
		if (!window_has_dates(&g_array_index(windows, struct window, i)))
			g_array_remove_index(windows, i);
	}
	return windows;
}

static struct store_answer reader_sum(struct store_reader *reader, GArray *windows,
				      const struct store_request *request)
{
	for (uint32_t n_damaged = 0;;) {
		struct store_answer sum = windows_sum(&reader->database, windows, request, false);

		if (windows_count_damaged(windows) == n_damaged)
			return sum;
		profile_free(sum.profile);
		n_damaged = windows_count_damaged(windows);
		if (n_damaged == windows->len && !request->recent)
			break;
	}
	database_fail(&reader->database,
		      g_error_new_literal(STORE_ERROR, STORE_ERROR_RECORD,
					  "all that it has of that period is damaged"));
	return (struct store_answer){0};
}

bool store_reader_read(struct store_reader *reader, const struct store_request *request,
		       struct store_answer *answer, GError **error)
{
	reader->database.damage = request->damage;

	g_autoptr(GArray) windows = reader_choose_windows(reader, request);
	struct store_answer sum = {0};

	if (windows->len)
		sum = reader_sum(reader, windows, request);
	if (!database_check(&reader->database, error)) {
		profile_free(sum.profile);
		return false;
	}
	*answer = sum;
	return true;
}

void store_run_clear(struct store_run *run)
{
	g_clear_pointer(&run->sources, g_array_unref);
	g_clear_pointer(&run->profile, profile_free);
}

/* The first window that ends after @after_ns, with those that may share its run, and the next. */
static GArray *reader_fetch_around(struct store_reader *reader, int64_t after_ns)
{
	struct database *database = &reader->database;
	int64_t first_ns = database_run(database,
					"SELECT begin_ns FROM windows WHERE end_ns > ?1 AND "
					"begin_ns > ?1 - ?2 AND end_ns < begin_ns + ?2 "
					"ORDER BY begin_ns LIMIT 1",
					after_ns, 60 * STORE_MINUTE_NS);

	return windows_fetch(
		database,
		database_prepare(database,
				 "SELECT " WINDOW_COLUMNS " FROM windows WHERE begin_ns "
				 "BETWEEN ?1 - ?2 AND coalesce((SELECT min(begin_ns) FROM "
				 "windows WHERE begin_ns > ?1 + ?2), ?1 + ?2) AND ?1 != 0 "
				 "ORDER BY begin_ns",
				 first_ns, 2 * STORE_MINUTE_NS));
}

static bool window_ends_minute(const struct window *window)
{
	return (window->until_unix_ns + WINDOW_SLACK_NS) / STORE_MINUTE_NS >
	       window_slot(window, STORE_MINUTE_NS);
}

/* Leaves only the run that @request asks for. */
static void windows_keep_run(GArray *windows, const struct store_run_request *request)
{
	const struct window *all = (const void *)windows->data;
	uint32_t next = 0;

	while (next < windows->len && all[next].end_ns <= request->after.end_ns)
		next++;

	uint32_t first = next, end = MIN(next + 1, windows->len);

	while (next < end && first && window_joins(&all[first - 1], &all[first], STORE_MINUTE_NS))
		first--;
	/* Once its beginning has expired, a minute cannot replace what was copied of it. */
	if (first < next && all[first].begin_ns > request->after.begin_ns)
		first = next;
	while (end < windows->len && window_joins(&all[end - 1], &all[end], STORE_MINUTE_NS))
		end++;
	if (first < end && end == windows->len && !request->partial &&
	    !window_ends_minute(&all[end - 1]))
		first = end;
	g_array_set_size(windows, end);
	if (first)
		g_array_remove_range(windows, 0, first);
}

bool store_reader_read_run(struct store_reader *reader, const struct store_run_request *request,
			   struct store_run *run, GError **error)
{
	struct database *database = &reader->database;
	struct store_request everything = {&(struct selection){0}, .privileged = true};

	database->damage = request->damage;
	*run = (struct store_run){
		sources_list(database), database_run(database, "SELECT min(begin_ns) FROM windows"),
		database_run(database,
			     "SELECT end_ns FROM windows ORDER BY begin_ns DESC LIMIT 1")};

	g_autoptr(GArray) windows = reader_fetch_around(reader, request->after.end_ns);

	windows_keep_run(windows, request);
	if (windows->len && run->sources->len) {
		const struct window *first = &g_array_index(windows, struct window, 0);

		run->place = (struct store_cursor){first->begin_ns, first[windows->len - 1].end_ns};
		if (window_has_dates(first))
			run->profile = reader_sum(reader, windows, &everything).profile;
		database_forgive(database);
	}
	return database_check(database, error);
}
