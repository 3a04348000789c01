#include "daemon/store/reader.h"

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

	for (uint32_t i = 0; i < windows->len; i++) {
		struct window window = g_array_index(windows, struct window, i);

		/* How long before this boot a window was, only its dates can tell. */
		if (request->by_age && window.begin_ns >= reader->clock_offset_ns) {
			window.since_unix_ns = window.begin_ns + shift_ns;
			window.until_unix_ns = window.end_ns + shift_ns;
		}
		if (request_takes(request, &window, shift_ns))
			g_array_index(windows, struct window, n_taken++) = window;
	}
	return g_array_set_size(windows, n_taken);
}

bool store_reader_read(struct store_reader *reader, const struct store_request *request,
		       struct store_answer *answer, GError **error)
{
	g_autoptr(GArray) windows = reader_choose_windows(reader, request);
	struct store_answer sum = {0};

	if (windows->len)
		sum = windows_sum(&reader->database, windows, request, false);
	if (!database_check(&reader->database, error)) {
		profile_free(sum.profile);
		return false;
	}
	*answer = sum;
	return true;
}
