#include "daemon/store/window.h"

#include "daemon/store/part.h"

#include <math.h>

/* A damaged row must not overflow the sums that are made with it. */
static bool window_is_sound(const struct window *window)
{
	const int64_t far_ns = INT64_MAX / 2;

	return window->begin_ns > -far_ns && window->begin_ns < window->end_ns &&
	       window->end_ns < far_ns && window->since_unix_ns > -far_ns &&
	       window->since_unix_ns < window->until_unix_ns && window->until_unix_ns < far_ns;
}

GArray *windows_fetch(struct database *database, sqlite3_stmt *statement)
{
	GArray *windows = g_array_new(false, false, sizeof(struct window));
	g_autoptr(GArray) absurd = g_array_new(false, false, sizeof(int64_t));

	while (database_step(database, statement)) {
		struct window window = {
			sqlite3_column_int64(statement, 0),
			sqlite3_column_int64(statement, 1),
			sqlite3_column_int64(statement, 2),
			sqlite3_column_int64(statement, 3),
			{sqlite3_column_int64(statement, 4), sqlite3_column_int64(statement, 5)},
			sqlite3_column_int64(statement, 6),
		};

		if (window_is_sound(&window))
			g_array_append_val(windows, window);
		else
			g_array_append_val(absurd, window.begin_ns);
	}
	sqlite3_finalize(statement);
	for (uint32_t i = 0; i < absurd->len; i++) {
		int64_t begin_ns = g_array_index(absurd, int64_t, i);

		database_note_damage(database, begin_ns);
		if (!sqlite3_db_readonly(database->connection, "main"))
			windows_delete(database, begin_ns, begin_ns);
	}
	return windows;
}

void window_check(struct database *database, struct window *window)
{
	window->damaged = database_forgive(database);
	if (window->damaged)
		database_note_damage(database, window->begin_ns);
}

uint32_t windows_count_damaged(const GArray *windows)
{
	uint32_t count = 0;

	for (uint32_t i = 0; i < windows->len; i++)
		count += g_array_index(windows, struct window, i).damaged;
	return count;
}

void window_insert(struct database *database, struct window window, const struct profile *profile,
		   struct dictionary_draft *draft)
{
	const struct profile_info *info = profile_get_info(profile);

	parts_insert(database, window.begin_ns, profile, draft);
	database_run(database,
		     "INSERT INTO windows (" WINDOW_COLUMNS ") VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)",
		     window.begin_ns, window.end_ns, info->since_unix_ns, info->until_unix_ns,
		     draft->key.tier, draft->key.born_ns, llround(info->quality.sweep_hz * 1000));
}

void windows_delete(struct database *database, int64_t first_ns, int64_t last_ns)
{
	database_run(database, "DELETE FROM parts WHERE begin_ns BETWEEN ?1 AND ?2", first_ns,
		     last_ns);
	database_run(database, "DELETE FROM windows WHERE begin_ns BETWEEN ?1 AND ?2", first_ns,
		     last_ns);
}
