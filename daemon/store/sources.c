#include "daemon/store/sources.h"

#define MAX_SOURCES 256

void sources_note(struct database *database, int64_t begin_ns, int64_t clock_offset_ns)
{
	database_run(database, "CREATE TABLE IF NOT EXISTS sources (begin_ns INTEGER PRIMARY KEY,"
			       " clock_offset_ns INTEGER NOT NULL, id INTEGER NOT NULL)");
	if (database_run(database,
			 "SELECT clock_offset_ns = ?1 FROM sources ORDER BY begin_ns DESC LIMIT 1",
			 clock_offset_ns))
		return;
	database_run(database,
		     "DELETE FROM sources WHERE begin_ns NOT IN (SELECT begin_ns FROM sources "
		     "WHERE begin_ns < ?1 ORDER BY begin_ns DESC LIMIT ?2)",
		     begin_ns, MAX_SOURCES - 1);
	database_run(database, "INSERT INTO sources VALUES (?1, ?2, max(random() & ?3, 1))",
		     begin_ns, clock_offset_ns, INT64_MAX);
}

GArray *sources_list(struct database *database)
{
	GArray *sources = g_array_new(false, false, sizeof(struct store_source));

	if (!database_run(database, "SELECT count(*) FROM sqlite_schema WHERE name = 'sources'"))
		return sources;

	g_autoptr(sqlite3_stmt) rows = database_prepare(
		database, "SELECT id, begin_ns FROM sources ORDER BY begin_ns LIMIT ?1",
		MAX_SOURCES);

	while (database_step(database, rows)) {
		struct store_source source = {sqlite3_column_int64(rows, 0),
					      sources->len ? sqlite3_column_int64(rows, 1) : 0};

		g_array_append_val(sources, source);
	}
	return sources;
}
