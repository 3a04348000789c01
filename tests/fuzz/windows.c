/*
 * The store's records, as they are before compression. Each piece is a row, whose first byte says
 * of which table. They are compressed into a real database, and read as a query reads them.
 */
#include "daemon/store/fold.h"
#include "daemon/store/reader.h"
#include "daemon/store/window.h"
#include "tests/fuzz/support/profiles.h"

#include <glib/gstdio.h>
#include <zstd.h>

#define N_COLUMNS 7 /* WINDOW_COLUMNS */
#define WINDOW_NS (10 * STORE_SECOND_NS)
#define MAX_ROWS 12 /* more windows would be read by several threads */

enum row_kind {
	ROW_WINDOW, /* the parts and names that follow are its own */
	ROW_PART,
	ROW_NAMES,
	N_ROW_KINDS,
};

static struct {
	char *directory;
	struct store *store;
	struct database database;
} scratch;

static void scratch_close(void)
{
	g_autofree char *path = g_build_filename(scratch.directory, STORE_FILE, NULL);

	database_close(&scratch.database);
	store_close(scratch.store);
	g_unlink(path);
	g_rmdir(scratch.directory);
}

static struct database *scratch_open(void)
{
	if (scratch.store)
		return &scratch.database;
	scratch.directory = g_dir_make_tmp("profd-fuzz-XXXXXX", NULL);
	scratch.store = store_open(&(struct store_options){scratch.directory, STORE_DEFAULT_AGE_NS,
							   STORE_DEFAULT_BYTES, 1, "boot",
							   WINDOW_NS, 1000000 * MS},
				   NULL);
	CHECK(scratch.store);
	database_open(&scratch.database, scratch.directory, true);
	database_run(&scratch.database, "PRAGMA synchronous = OFF");
	atexit(scratch_close);
	return &scratch.database;
}

static void insert_compressed(struct database *database, sqlite3_stmt *insert, struct cursor sheets)
{
	size_t room = ZSTD_compressBound(sheets.left);
	void *frame = g_malloc(room);

	sqlite3_bind_blob64(insert, 3, frame,
			    ZSTD_compress(frame, room, sheets.next, sheets.left, -9), g_free);
	database_finish(database, insert);
}

static void replace_rows(struct database *database, struct cursor input)
{
	int64_t window[N_COLUMNS] = {0};

	database_run(database, "BEGIN");
	database_run(database, "DELETE FROM names");
	windows_delete(database, INT64_MIN, INT64_MAX);
	for (int i = 0; i < MAX_ROWS && input.left; i++) {
		struct cursor row = piece_take(&input);
		enum row_kind kind = cursor_u8(&row) % N_ROW_KINDS;

		if (kind == ROW_WINDOW) {
			take_padded(&row, window, sizeof(window));
			database_finish(database, database_prepare_with(
							  database,
							  "REPLACE INTO windows (" WINDOW_COLUMNS
							  ") VALUES (?, ?, ?, ?, ?, ?, ?)",
							  window, N_COLUMNS));
		} else if (kind == ROW_PART) {
			const char *sql = "INSERT INTO parts (begin_ns, data) VALUES (?1, ?3)";

			insert_compressed(database, database_prepare(database, sql, window[0]),
					  row);
		} else {
			const char *sql = "INSERT INTO names VALUES (?1, ?2, ?3)";

			insert_compressed(database,
					  database_prepare(database, sql, window[4], window[5]),
					  row);
		}
	}
	database_run(database, "COMMIT");
	g_assert_no_error(database->error);
}

static uint64_t total_ns(const struct profile *profile)
{
	uint32_t count;
	const struct profile_entry *entries = profile_entries(profile, &count);
	uint64_t ns = 0;

	for (uint32_t i = 0; i < count; i++)
		ns += entries[i].ns;
	return ns;
}

static void check_hidden(const struct profile *profile)
{
	uint32_t count;
	const struct profile_function *functions = profile_functions(profile, &count);

	for (uint32_t i = 0; i < count; i++)
		CHECK(functions[i].kind != FUNCTION_KERNEL);
}

void fuzz_run(unsigned int choices, struct cursor input)
{
	const struct selection *selections[] = {
		&(struct selection){.period_buckets = 4},
		&(struct selection){.pid = 10},
		&(struct selection){.pid = 7, .children = true},
		&(struct selection){.totals_only = true},
		&(struct selection){.states = 1 << STATE_WAITING},
		&(struct selection){.cmdline = "*SELECT"},
	};
	struct store_request request = {.uid = 1000, .gid = 1000, .until_unix_ns = INT64_MAX / 2};
	g_autoptr(GError) error = NULL;
	struct store_answer answer = {0};

	request.selection = selections[choose(&choices, G_N_ELEMENTS(selections))];
	request.privileged = !choose(&choices, 2);
	replace_rows(scratch_open(), input);

	g_autoptr(store_reader_t) reader = store_reader_open(scratch.directory, NULL);

	if (!store_reader_read(reader, &request, &answer, &error))
		g_assert_error(error, STORE_ERROR, STORE_ERROR_RECORD);
	if (!answer.profile)
		return;
	if (!request.privileged)
		check_hidden(answer.profile);
	profile_exercise(answer.profile, choices);

	uint64_t ns = total_ns(answer.profile);
	g_autoptr(profile_t) folded = window_fold(answer.profile);

	CHECK(total_ns(folded) == ns);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned int seed)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(seed);
	struct cursor input = cursor_at(cursor_over(data, size), FUZZ_CHOICE_BYTES), row = {0};
	size_t changed = 0;

	for (int count = 1; input.left; count++) {
		struct cursor piece = piece_take(&input);

		if (g_rand_int_range(random, 0, count) == 0)
			row = piece;
	}
	if (cursor_u8(&row) % N_ROW_KINDS != ROW_WINDOW)
		changed = sheets_mutate(data, size, max_size, row.next - data, row.left, random);
	return changed && g_rand_boolean(random)
		       ? changed
		       : LLVMFuzzerMutate(data, changed ?: size, max_size);
}

static void add_inflated(GByteArray *out, enum row_kind kind, struct database *database,
			 sqlite3_stmt *select)
{
	while (database_step(database, select)) {
		uint8_t sheets[16 << 10];
		size_t size =
			ZSTD_decompress(sheets, sizeof(sheets), sqlite3_column_blob(select, 0),
					sqlite3_column_bytes(select, 0));

		CHECK(!ZSTD_isError(size));
		payload_add(out, &(uint8_t){kind}, 1);
		payload_add(out, sheets, size);
		piece_end(out);
	}
	sqlite3_finalize(select);
}

/* Has the store write a window, and adds the rows that this made to @out. */
static void add_window(GByteArray *out, struct database *database, int64_t number)
{
	g_autoptr(profile_t) profile = sample_profile();
	struct profile_info info = *profile_get_info(profile);

	fixture_add(profile, 0, STATE_RUNNING, 5, number ? "main > later" : "main");
	info.since_unix_ns += number * WINDOW_NS;
	info.until_unix_ns += number * WINDOW_NS;
	profile_set_info(profile, &info);
	CHECK(store_append(scratch.store, profile, (number + 1) * WINDOW_NS,
			   (number + 2) * WINDOW_NS, NULL));

	g_autoptr(sqlite3_stmt) window = database_prepare(
		database, "SELECT " WINDOW_COLUMNS " FROM windows ORDER BY begin_ns DESC");

	CHECK(database_step(database, window));
	payload_add(out, &(uint8_t){ROW_WINDOW}, 1);
	for (int i = 0; i < N_COLUMNS; i++)
		payload_add(out, &(int64_t){sqlite3_column_int64(window, i)}, sizeof(int64_t));
	piece_end(out);
	add_inflated(out, ROW_NAMES, database,
		     database_prepare(database, "SELECT data FROM names WHERE rowid > ?", number));
	add_inflated(out, ROW_PART, database,
		     database_prepare(database, "SELECT data FROM parts WHERE rowid > ?", number));
}

void fuzz_write_seeds(const char *directory)
{
	g_autoptr(GByteArray) out = g_byte_array_new();

	for (int64_t number = 0; number < 2; number++) {
		add_window(out, scratch_open(), number);
		for (unsigned int choices = 0; choices < 12; choices++)
			seed_write(directory, choices + 12 * (choices % 3), array_cursor(out));
	}
}
