#include "daemon/store/database.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define FORMAT_VERSION 1
#define APPLICATION_ID 1886545508 /* "prfd" */
#define BUSY_MS 2000

/* https://sqlite.org/fileformat.html#the_database_header */
#define HEADER_WORDS (100 / sizeof(uint32_t))
#define HEADER_VERSION_WORD (60 / sizeof(uint32_t))
#define HEADER_APPLICATION_WORD (68 / sizeof(uint32_t))

G_DEFINE_QUARK(profd_store_error, store_error)

static const char schema[] =
	"PRAGMA auto_vacuum = INCREMENTAL;"
	"BEGIN;"
	"CREATE TABLE boots (id TEXT PRIMARY KEY, clock_offset_ns INTEGER NOT NULL);"
	"CREATE TABLE windows (begin_ns INTEGER PRIMARY KEY, end_ns INTEGER NOT NULL,"
	" since_unix_ns INTEGER NOT NULL, until_unix_ns INTEGER NOT NULL, tier INTEGER NOT NULL,"
	" dictionary INTEGER NOT NULL, sweep_millihertz INTEGER NOT NULL);"
	"CREATE INDEX windows_by_tier ON windows (tier);"
	"CREATE TABLE parts (begin_ns INTEGER NOT NULL, pids TEXT, data BLOB NOT NULL);"
	"CREATE INDEX parts_by_window ON parts (begin_ns, pids);"
	"CREATE TABLE names (tier INTEGER NOT NULL, dictionary INTEGER NOT NULL,"
	" data BLOB NOT NULL);"
	"CREATE INDEX names_by_dictionary ON names (tier, dictionary);"
	"PRAGMA application_id = " G_STRINGIFY(APPLICATION_ID) ";"
							       "PRAGMA user_version = " G_STRINGIFY(
								       FORMAT_VERSION) ";"
										       "COMMIT";

/* A commit survives the daemon's death without an fsync, which the host's own writes would feel. */
static const char writer_settings[] = "PRAGMA journal_mode = WAL;"
				      "PRAGMA synchronous = NORMAL;"
				      "PRAGMA wal_autocheckpoint = 64;"
				      "PRAGMA journal_size_limit = 262144";

/* Temporary files would go outside the state directory. */
static const char settings[] = "PRAGMA cache_size = -256; PRAGMA temp_store = MEMORY";

void database_fail(struct database *database, GError *error)
{
	if (database->error)
		g_error_free(error);
	else
		database->error = error;
}

bool database_forgive(struct database *database)
{
	if (!g_error_matches(database->error, STORE_ERROR, STORE_ERROR_RECORD))
		return false;
	g_clear_error(&database->error);
	return true;
}

void database_note_damage(const struct database *database, int64_t begin_ns)
{
	if (database->damage.note)
		database->damage.note(database->damage.data, begin_ns);
}

static void database_note(struct database *database, int result)
{
	int cause = sqlite3_system_errno(database->connection);
	bool from_system = result == SQLITE_IOERR || result == SQLITE_CANTOPEN;
	enum store_error code = STORE_ERROR_FAILED;
	const char *message = sqlite3_errmsg(database->connection);

	if (result == SQLITE_OK || result == SQLITE_ROW || result == SQLITE_DONE)
		return;
	if (from_system && cause)
		message = g_strerror(cause);
	/* The statements are fixed, so one that makes no sense has met a damaged schema. */
	if (result == SQLITE_CORRUPT || result == SQLITE_NOTADB || result == SQLITE_ERROR)
		code = STORE_ERROR_DAMAGED;
	if (result == SQLITE_FULL || (from_system && (cause == ENOSPC || cause == EDQUOT)))
		code = STORE_ERROR_FULL;
	database_fail(database, g_error_new_literal(STORE_ERROR, code, message));
}

static void database_execute(struct database *database, const char *script)
{
	if (!database->error)
		database_note(database,
			      sqlite3_exec(database->connection, script, NULL, NULL, NULL));
}

static void database_refuse_newer(struct database *database, int64_t version)
{
	if (version > FORMAT_VERSION)
		database_fail(database,
			      g_error_new(STORE_ERROR, STORE_ERROR_NEWER,
					  "it has format %" G_GINT64_FORMAT
					  " from a newer profd, and this one knows up to %d",
					  version, FORMAT_VERSION));
}

/* SQLite changes files by merely opening them, so the version is read first without it. */
static void database_inspect(struct database *database, const char *path)
{
	uint32_t header[HEADER_WORDS] = {0};
	int fd = open(path, O_RDONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);

	if (fd < 0 || read(fd, header, sizeof(header)) < 0)
		database_fail(database, g_error_new_literal(STORE_ERROR,
							    errno == ENOSPC ? STORE_ERROR_FULL
									    : STORE_ERROR_FAILED,
							    g_strerror(errno)));
	else if (g_ntohl(header[HEADER_APPLICATION_WORD]) == APPLICATION_ID)
		database_refuse_newer(database, g_ntohl(header[HEADER_VERSION_WORD]));
	if (fd >= 0)
		close(fd);
}

static void database_prepare_to_write(struct database *database)
{
	/* Until the file has proved to be ours, closing must not move its log into it. */
	sqlite3_db_config(database->connection, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
	if (database_run(database, "SELECT count(*) FROM sqlite_schema") == 0)
		database_execute(database, schema);
	if (database_run(database, "PRAGMA application_id") != APPLICATION_ID)
		database_fail(database, g_error_new_literal(STORE_ERROR, STORE_ERROR_DAMAGED,
							    "it is not a store of profd's"));
	database_refuse_newer(database, database_run(database, "PRAGMA user_version"));
	database_execute(database, writer_settings);
	if (!database->error)
		sqlite3_db_config(database->connection, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, NULL);
}

static void database_connect(struct database *database, const char *path, bool writable,
			     const char *vfs)
{
	int flags = SQLITE_OPEN_NOMUTEX | (writable ? SQLITE_OPEN_READWRITE : SQLITE_OPEN_READONLY);

	*database = (struct database){0};
	if (writable)
		database_inspect(database, path);
	if (!database->error)
		database_note(database, sqlite3_open_v2(path, &database->connection, flags, vfs));
	if (database->error)
		return;
	sqlite3_busy_timeout(database->connection, BUSY_MS);
	database_execute(database, settings);
	if (writable)
		database_prepare_to_write(database);
}

void database_open(struct database *database, const char *directory, bool writable)
{
	g_autofree char *path = g_build_filename(directory, STORE_FILE, NULL);

	database_connect(database, path, writable, NULL);
	if (!writable || !g_error_matches(database->error, STORE_ERROR, STORE_ERROR_FULL))
		return;
	/*
	 * Even reading needs the log's index, which is a file. This VFS locks other processes out
	 * and keeps the index in memory, where this process's readers share it.
	 */
	database_close(database);
	database_connect(database, path, writable, "unix-excl");
}

void database_close(struct database *database)
{
	sqlite3_close(g_steal_pointer(&database->connection));
	g_clear_error(&database->error);
}

bool database_check(struct database *database, GError **error)
{
	if (!database->error)
		return true;
	if (database->connection && !sqlite3_get_autocommit(database->connection))
		sqlite3_exec(database->connection, "ROLLBACK", NULL, NULL, NULL);
	g_propagate_error(error, g_steal_pointer(&database->error));
	return false;
}

sqlite3_stmt *database_prepare_with(struct database *database, const char *sql,
				    const int64_t *values, size_t n_values)
{
	sqlite3_stmt *statement = NULL;

	if (database->error)
		return NULL;
	database_note(database,
		      sqlite3_prepare_v2(database->connection, sql, -1, &statement, NULL));
	for (size_t i = 0; statement && i < n_values; i++)
		sqlite3_bind_int64(statement, (int)i + 1, values[i]);
	return statement;
}

bool database_step(struct database *database, sqlite3_stmt *statement)
{
	if (database->error)
		return false;

	int result = sqlite3_step(statement);

	database_note(database, result);
	return result == SQLITE_ROW;
}

int64_t database_finish(struct database *database, sqlite3_stmt *statement)
{
	int64_t value = 0;

	while (database_step(database, statement))
		value = sqlite3_column_int64(statement, 0);
	sqlite3_finalize(statement);
	return value;
}
