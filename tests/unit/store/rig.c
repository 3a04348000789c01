#include "tests/unit/store/rig.h"

#include "tests/unit/scratch.h"

#include <errno.h>
#include <sqlite3.h>
#include <sys/stat.h>
#include <unistd.h>

static void rig_note_damage(void *damaged, int64_t window_id)
{
	g_hash_table_add(damaged, GSIZE_TO_POINTER(window_id));
}

struct rig *rig_new(void)
{
	struct rig *rig = g_new0(struct rig, 1);

	rig->directory = scratch_new();
	rig->options = (struct store_options){
		rig->directory, STORE_DEFAULT_AGE_NS, STORE_DEFAULT_BYTES, 1, "first", MINUTE,
		EPOCH};
	rig->damaged = g_hash_table_new(NULL, NULL);
	rig->options.damage = (struct damage_listener){rig_note_damage, rig->damaged};
	return rig;
}

void rig_free(struct rig *rig)
{
	store_close(rig->store);
	scratch_free(rig->directory);
	g_hash_table_unref(rig->damaged);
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

void rig_reboot(struct rig *rig, const char *boot_id, int64_t pause_ns)
{
	g_clear_pointer(&rig->store, store_close);
	rig->options.boot_id = boot_id;
	rig->options.monotonic_ns = MINUTE;
	rig->options.unix_ns += pause_ns;
	rig->slept_ns = 0;
}

static bool file_has_room(int fd, off_t offset, size_t size)
{
	struct stat file;

	if (fstat(fd, &file) == 0 && offset + (off_t)size <= file.st_size)
		return true;
	errno = ENOSPC;
	return false;
}

static ssize_t pwrite_in_place(int fd, const void *bytes, size_t size, off_t offset)
{
	return file_has_room(fd, offset, size) ? pwrite(fd, bytes, size, offset) : -1;
}

static ssize_t write_in_place(int fd, const void *bytes, size_t size)
{
	return file_has_room(fd, lseek(fd, 0, SEEK_CUR), size) ? write(fd, bytes, size) : -1;
}

/* Which of the three calls SQLite uses depends on how it was built. */
void disk_set_full(bool is_full)
{
	sqlite3_vfs *vfs = sqlite3_vfs_find(NULL);

	vfs->xSetSystemCall(vfs, NULL, NULL);
	if (!is_full)
		return;
	vfs->xSetSystemCall(vfs, "write", (sqlite3_syscall_ptr)write_in_place);
	vfs->xSetSystemCall(vfs, "pwrite", (sqlite3_syscall_ptr)pwrite_in_place);
	vfs->xSetSystemCall(vfs, "pwrite64", (sqlite3_syscall_ptr)pwrite_in_place);
}

bool rig_try_append(struct rig *rig, struct profile *window, int64_t length_ns, GError **error)
{
	struct profile_info info = *profile_get_info(window);
	uint64_t since_ns = rig->options.monotonic_ns;

	info.since_unix_ns = rig->options.unix_ns;
	rig_pass(rig, length_ns);
	info.until_unix_ns = rig->options.unix_ns;
	profile_set_info(window, &info);
	store_set_slept_ns(rig->store, rig->slept_ns);

	bool ok = store_append(rig->store, window, since_ns, rig->options.monotonic_ns, error);

	profile_free(window);
	return ok;
}

void rig_append(struct rig *rig, struct profile *window, int64_t length_ns)
{
	g_autoptr(GError) error = NULL;

	if (rig_try_append(rig, window, length_ns, &error))
		store_maintain(rig->store, rig->options.monotonic_ns, &error);
	cr_assert_null(error, "%s", error ? error->message : "");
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
	struct store_usage usage = {0};

	if (rig->store)
		cr_assert(store_get_usage(rig->store, &usage, NULL));
	request.slept_ns = rig->slept_ns;
	request.damage = rig->options.damage;
	request.selection = request.selection ?: &everything;
	request.privileged = !request.uid;
	request.until_unix_ns = request.until_unix_ns ?: INT64_MAX / 2;
	request.unix_offset_ns = rig->options.unix_ns - (int64_t)rig->options.monotonic_ns;
	if (reader) {
		store_reader_set_clock(reader, usage.unwritten_clock_ns);
		store_reader_read(reader, &request, &answer, &error);
	}
	cr_assert_null(error, "%s", error ? error->message : "");
	return answer.profile;
}

uint64_t rig_total_ms(const struct rig *rig, struct store_request request)
{
	g_autoptr(profile_t) read = rig_read(rig, request);

	return read ? ms_in(read, NULL) : 0;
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
