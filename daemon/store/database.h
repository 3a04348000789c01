/*
 * A connection to the store's SQLite file. It fails for good: after the first error
 * every statement does nothing, so a whole transaction is written plainly and checked once.
 */
#pragma once

#include "daemon/store/store.h"

#include <sqlite3.h>

struct database {
	sqlite3 *connection;
	GError *error; /* the first since database_check() */
	struct damage_listener damage;
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3_stmt, sqlite3_finalize)

/* For writing, it creates the tables of an empty file. Close it whether or not it fails. */
void database_open(struct database *database, const char *directory, bool writable);
void database_close(struct database *database);

/* Takes @error, unless the database has failed already. */
void database_fail(struct database *database, GError *error);

/* Clears the error if it is about one record only. Returns whether it was. */
bool database_forgive(struct database *database);
void database_note_damage(const struct database *database, int64_t begin_ns);

/* Hands over the error, if any, having rolled back; the database can then be used again. */
bool database_check(struct database *database, GError **error);

/* Binds ?1, ?2 and so on to the integers given. NULL on failure. */
#define database_prepare(database, sql, ...)                                          \
	database_prepare_with(database, sql, (const int64_t[]){0, ##__VA_ARGS__} + 1, \
			      sizeof((const int64_t[]){0, ##__VA_ARGS__}) / sizeof(int64_t) - 1)
sqlite3_stmt *database_prepare_with(struct database *database, const char *sql,
				    const int64_t *values, size_t n_values);

/* Whether there is another row. */
bool database_step(struct database *database, sqlite3_stmt *statement);

/* Runs a statement to its end and frees it. Gives the first value of its last row, or 0. */
int64_t database_finish(struct database *database, sqlite3_stmt *statement);
#define database_run(database, ...) \
	database_finish(database, database_prepare(database, __VA_ARGS__))
