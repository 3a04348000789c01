#include "tests/unit/store/rig.h"

#include "tests/unit/server/scratch.h"

#include <sqlite3.h>

struct rig *rig_new(void)
{
	struct rig *rig = g_new0(struct rig, 1);

	rig->directory = scratch_new();
	rig->options = (struct store_options){
		rig->directory, STORE_DEFAULT_AGE_NS, STORE_DEFAULT_BYTES, 1, "first", MINUTE,
		EPOCH};
	return rig;
}

void rig_free(struct rig *rig)
{
	store_close(rig->store);
	scratch_free(rig->directory);
	g_free(rig);
}

void rig_open(struct rig *rig)
{
	g_autoptr(GError) error = NULL;

	store_close(rig->store);
	rig->store = store_open(&rig->options, &error);
	cr_assert_null(error, "%s", error ? error->message : "");
}

void rig_pass(struct rig *rig, int64_t ns)
{
	rig->options.monotonic_ns += ns;
	rig->options.unix_ns += ns;
}

void rig_append(struct rig *rig, struct profile *window, int64_t length_ns)
{
	struct profile_info info = *profile_get_info(window);
	uint64_t since_ns = rig->options.monotonic_ns;
	g_autoptr(GError) error = NULL;

	info.since_unix_ns = rig->options.unix_ns;
	rig_pass(rig, length_ns);
	info.until_unix_ns = rig->options.unix_ns;
	profile_set_info(window, &info);
	if (store_append(rig->store, window, since_ns, rig->options.monotonic_ns, &error))
		store_maintain(rig->store, rig->options.monotonic_ns, &error);
	cr_assert_null(error, "%s", error ? error->message : "");
	profile_free(window);
}

int64_t rig_sql(const struct rig *rig, const char *sql)
{
	g_autofree char *path = g_build_filename(rig->directory, STORE_FILE, NULL);
	sqlite3_stmt *statement;
	sqlite3 *connection;

	cr_assert_eq(sqlite3_open(path, &connection), SQLITE_OK);
	cr_assert_eq(sqlite3_prepare_v2(connection, sql, -1, &statement, NULL), SQLITE_OK);

	int64_t value =
		sqlite3_step(statement) == SQLITE_ROW ? sqlite3_column_int64(statement, 0) : 0;

	cr_assert_eq(sqlite3_finalize(statement), SQLITE_OK);
	sqlite3_close(connection);
	return value;
}

struct profile *rig_read(const struct rig *rig, struct store_request request)
{
	static const struct selection everything;
	g_autoptr(GError) error = NULL;
	g_autoptr(store_reader_t) reader = store_reader_open(rig->directory, &error);
	struct store_answer answer = {0};

	request.selection = request.selection ?: &everything;
	request.privileged = !request.uid;
	request.until_unix_ns = request.until_unix_ns ?: INT64_MAX / 2;
	request.unix_offset_ns = rig->options.unix_ns - (int64_t)rig->options.monotonic_ns;
	if (reader)
		store_reader_read(reader, &request, &answer, &error);
	cr_assert_null(error, "%s", error ? error->message : "");
	return answer.profile;
}

uint32_t window_process(struct profile *window, uint32_t pid, uint64_t id, const char *comm)
{
	struct profile_process process = {pid,	EPOCH, comm, .id = id, .ancestors = "7 1",
					  true, OWNER, OWNER};

	return profile_add_thread(
		window, &(struct profile_thread){profile_add_process(window, &process), pid, comm});
}

struct profile *window_simple(uint64_t ms, const char *stack)
{
	struct profile *window = profile_new();

	fixture_add(window, window_process(window, 10, 1, "app"), STATE_RUNNING, ms, stack);
	return window;
}

struct profile *window_rich(void)
{
	struct profile *window = profile_new();
	uint32_t main_thread = window_process(window, 10, 1, "app");
	uint32_t waiter = fixture_thread(window, 11, "waiter");
	uint32_t caller = fixture_stack(window, "main > serve");
	uint32_t module = profile_intern_module(
		window, &(struct profile_module){"libz.so", "/lib/libz.so", "ab12"});
	struct profile_frame frame = {
		profile_intern_function(window, &(struct profile_function){"crc", "crc.h", module}),
		true,
		"crc.h",
		42,
		0x1234,
		4,
		"xor eax, eax"};
	uint32_t leaf = profile_intern_stack(window, caller, profile_intern_frame(window, &frame));
	struct profile_wait wait = fixture_wait(window, LOCK_MUTEX, "ledger", 10, WAIT_STUCK);

	profile_add_entry(window, &(struct profile_entry){main_thread, leaf, STATE_RUNNING,
							  "app: SELECT", 99, 1000 * MS});
	fixture_add(window, main_thread, STATE_BLOCKED, 9000, "main > read > kernel`schedule");
	fixture_add_wait(window, waiter, STATE_WAITING, 10000, "work > lock", wait);
	profile_add_holding(window, &(struct profile_holding){wait.lock, 10, "app", leaf,
							      STATE_RUNNING, 99, 1000 * MS});
	profile_add_point(window,
			  &(struct profile_point){SERIES_PERIOD, main_thread, STATE_RUNNING, 0, 1,
						  SERIES_WHOLE / 10, SERIES_WHOLE, 3500});
	return window;
}

uint64_t ms_in(const struct profile *profile, const char *function)
{
	const struct profile_function *functions = profile_functions(profile, NULL);
	const struct profile_frame *frames = profile_frames(profile, NULL);
	const struct profile_stack *stacks = profile_stacks(profile, NULL);
	uint32_t count;
	const struct profile_entry *entries = profile_entries(profile, &count);
	uint64_t ns = 0;

	for (uint32_t i = 0; i < count; i++) {
		bool found = !function;

		for (uint32_t at = entries[i].stack; !found && at; at = stacks[at].caller)
			found = g_str_equal(functions[frames[stacks[at].frame].function].name,
					    function);
		ns += found ? entries[i].ns : 0;
	}
	return ns / MS;
}
