#include "client/fleet/schema.h"

#include "client/cli/errors.h"
#include "client/fleet/row_binary.h"
#include "daemon/profile/duration.h"

#include <inttypes.h>

/* Dates this close are the same, as in the daemon's store. */
#define SLACK_NS (2 * (int64_t)NS_PER_MS)
/* From the `time` of the longest batch to either of its ends. */
#define REACH_S 480

/* What a selector can ask about. `samples` and `stalls` both begin with these. */
#define WHO_COLUMNS                                                                     \
	"time DateTime", "source UInt64", "batch UInt64", "host String", "unit String", \
		"container String", "cgroup String", "comm String", "exe String",       \
		"cmdline String", "pid UInt32", "process UInt64", "thread String"

#define COLUMNS(...) ((const char *const[]){__VA_ARGS__, NULL})

/*
 * Enums are numbers, as in profile.h, and an absent string is empty. `stacks` and `frames` have
 * each row once a day, under a hash of the columns that follow `id`, so a day can be dropped whole.
 */
static const struct table {
	const char *name;
	const char *engine;
	const char *order;
	const char *const *columns;
} tables[N_FLEET_TABLES] = {
	/* Without lines and addresses, which would multiply the stacks of a fleet. */
	[FLEET_FRAMES] = {"frames", "ReplacingMergeTree", "id",
			  COLUMNS("time DateTime", "source UInt64", "id UInt64", "function String",
				  "function_file String", "kind UInt8", "unnamed UInt8",
				  "module String", "module_path String", "build_id String",
				  "module_problem String", "inlined UInt8")},
	/* All that tells one entry from another, so that adding up groups by one number. */
	[FLEET_STACKS] = {"stacks", "ReplacingMergeTree", "(comm, id)",
			  COLUMNS("time DateTime", "source UInt64", "id UInt64", "comm String",
				  "thread String", "state UInt8", "truncation UInt8",
				  "wait_flags UInt32", "lock_kind UInt8", "lock_name String",
				  "frames Array(UInt64)")},
	/* The threads of one name in one process, while it had one command line. */
	[FLEET_SAMPLES] = {"samples", "MergeTree", "(unit, time, host)",
			   COLUMNS(WHO_COLUMNS, "tids Array(UInt32)", "samples UInt64",
				   "lost UInt64", "running_ns UInt64", "spinning_ns UInt64",
				   "runnable_ns UInt64", "blocked_ns UInt64", "waiting_ns UInt64",
				   "shortest_stall_ns UInt64", "stalls_dropped UInt64",
				   "entry_stacks Array(UInt64)", "entry_samples Array(UInt32)",
				   "entry_ns Array(UInt64)", "holding_stacks Array(UInt64)",
				   "holding_samples Array(UInt32)", "holding_ns Array(UInt64)")},
	[FLEET_STALLS] = {"stalls", "MergeTree", "(unit, time, host)",
			  COLUMNS(WHO_COLUMNS, "tid UInt32", "start_unix_ns Int64",
				  "duration_ns UInt64", "uncertainty_ns UInt64", "usual_ns UInt64",
				  "ongoing UInt8", "running_ns UInt64", "runnable_ns UInt64",
				  "samples UInt64", "stack UInt64", "heaviest_stack UInt64",
				  "idle_stack UInt64", "holder_stack UInt64", "holder_tid UInt32",
				  "child_pid UInt32", "child_command String")},
	[FLEET_WINDOWS] = {"windows", "MergeTree", "(source, begin_ns)",
			   COLUMNS("time DateTime", "source UInt64", "batch UInt64", "host String",
				   "label_names Array(String)", "label_values Array(String)",
				   "begin_ns Int64", "end_ns Int64", "since_unix_ns Int64",
				   "until_unix_ns Int64", "covered_ns UInt64", "cpus UInt32",
				   "sweep_millihertz UInt32", "sample_rows UInt32",
				   "samples UInt64", "pushed DateTime DEFAULT now()")},
};

static char *table_define(const struct table *table, const char *database, const char *suffix)
{
	g_autofree char *columns = g_strjoinv(",\n  ", (char **)table->columns);

	return g_strdup_printf("CREATE TABLE IF NOT EXISTS %s.%s%s (\n  %s\n) ENGINE = %s\n"
			       "PARTITION BY toYYYYMMDD(time, 'UTC') ORDER BY %s\n"
			       "SETTINGS index_granularity = 1024",
			       database, table->name, suffix, columns, table->engine, table->order);
}

/* All of a batch goes to one shard, so a shard that is down holds up only its own hosts. */
static char *table_distribute(const struct table *table, const char *database, const char *cluster)
{
	GString *sql = g_string_new(NULL);

	g_string_printf(sql,
			"CREATE TABLE IF NOT EXISTS %s.%s AS %s.%s_local\nENGINE = Distributed(",
			database, table->name, database, table->name);
	sql_append_string(sql, cluster);
	g_string_append_printf(sql, ", %s, %s_local, source)", database, table->name);
	return g_string_free(sql, false);
}

GPtrArray *schema_list_statements(const char *database, const char *cluster)
{
	GPtrArray *statements = g_ptr_array_new_with_free_func(g_free);
	GString *view = g_string_new(NULL);

	g_ptr_array_add(statements, g_strconcat("CREATE DATABASE IF NOT EXISTS ", database, NULL));
	for (const struct table *table = tables; table < tables + N_FLEET_TABLES; table++) {
		g_ptr_array_add(statements, table_define(table, database, cluster ? "_local" : ""));
		if (cluster)
			g_ptr_array_add(statements, table_distribute(table, database, cluster));
	}
	/* It comes last, so a schema that has a version is whole. */
	g_string_printf(view,
			"CREATE VIEW IF NOT EXISTS %s.schema_version AS SELECT toUInt32(%d) AS "
			"version, ",
			database, SCHEMA_VERSION);
	sql_append_string(view, cluster ?: "");
	g_ptr_array_add(statements, g_string_free(g_string_append(view, " AS cluster"), false));
	return statements;
}

bool schema_check(struct clickhouse *clickhouse, const char *cluster, GError **error)
{
	const char *database = clickhouse_get_database(clickhouse);
	const char *server = clickhouse_get_name(clickhouse);
	g_autofree char *sql = g_strdup_printf(
		"SELECT version, cluster FROM %s.schema_version FORMAT RowBinary", database);
	g_autoptr(GBytes) answer = clickhouse_query(clickhouse, sql, error);

	if (!answer)
		return false;

	struct row_cursor cursor = row_cursor_of(answer);
	uint64_t version = row_get_integer(&cursor, 4);
	g_autofree char *found = row_get_string(&cursor);

	if (cursor.failed || cursor.left)
		return fail(error, "%s does not answer as ClickHouse does; check the URL", server);
	if (version != SCHEMA_VERSION)
		return fail(
			error,
			"the database %s at %s has version %" PRIu64 " of the schema, and this "
			"profctl knows version %d; upgrade it, or add ?database=NAME to the URL",
			database, server, version, SCHEMA_VERSION);
	if (cluster && !g_str_equal(cluster, found))
		return fail(error,
			    "the database %s at %s was made for %s%s; leave out --cluster, or add "
			    "?database=NAME to the URL",
			    database, server, *found ? "the cluster " : "a single server", found);
	return true;
}

bool schema_ensure(struct clickhouse *clickhouse, const char *cluster, GError **error)
{
	g_autoptr(GError) cause = NULL;

	if (schema_check(clickhouse, cluster, &cause))
		return true;
	if (!g_error_matches(cause, CLICKHOUSE_ERROR, CLICKHOUSE_ERROR_NO_TABLE)) {
		g_propagate_error(error, g_steal_pointer(&cause));
		return false;
	}

	g_autoptr(GPtrArray) statements =
		schema_list_statements(clickhouse_get_database(clickhouse), cluster);

	for (uint32_t i = 0; i < statements->len; i++) {
		g_autoptr(GBytes) answer =
			clickhouse_query(clickhouse, statements->pdata[i], error);

		if (!answer)
			return false;
	}
	return schema_check(clickhouse, cluster, error);
}

/* Columns are named, so that later versions and administrators can add their own. */
bool schema_insert(struct clickhouse *clickhouse, enum fleet_table table, const GString *rows,
		   GError **error)
{
	g_autoptr(GString) sql = g_string_new(NULL);
	const char *const *columns = tables[table].columns;

	g_string_printf(sql, "INSERT INTO %s.%s (", clickhouse_get_database(clickhouse),
			tables[table].name);
	for (size_t i = 0; columns[i] && !strstr(columns[i], " DEFAULT "); i++)
		g_string_append_printf(sql, "%s%.*s", i ? "," : "", (int)strcspn(columns[i], " "),
				       columns[i]);
	g_string_append(sql, ") FORMAT RowBinary");
	return !rows->len || clickhouse_insert(clickhouse, sql->str, rows, error);
}

/* The DateTime @later_s after @unix_ns, or the nearest that there is. */
static uint32_t time_after(int64_t unix_ns, int64_t later_s)
{
	int64_t unix_s = unix_ns / (int64_t)NS_PER_S + later_s;

	return CLAMP(unix_s, 0, (int64_t)UINT32_MAX - SCHEMA_DAY_S);
}

uint32_t schema_time_of(int64_t since_unix_ns, int64_t until_unix_ns)
{
	return time_after(since_unix_ns / 2 + until_unix_ns / 2, 0) / 60 * 60;
}

void schema_append_near(GString *sql, int64_t since_unix_ns, int64_t until_unix_ns)
{
	g_string_append_printf(sql, "time >= toDateTime(%u) AND time <= toDateTime(%u)",
			       time_after(since_unix_ns, -REACH_S),
			       time_after(until_unix_ns, REACH_S));
}

/*
 * Of two batches that overlap on their source's clock, the longer counts, or else the one with the
 * higher number. History merges windows within ten round minutes, so only those are compared.
 */
void schema_append_counted(GString *sql, const char *database, int64_t since_unix_ns,
			   int64_t until_unix_ns, const char *condition)
{
	g_string_append_printf(sql,
			       "SELECT id FROM (SELECT groupArray(batch) AS ids, "
			       "groupArray(begin_ns) AS begins, groupArray(end_ns) AS ends "
			       "FROM %s.windows WHERE ",
			       database);
	schema_append_near(sql, since_unix_ns, until_unix_ns);
	g_string_append_printf(
		sql,
		" AND until_unix_ns > %" PRId64 " AND since_unix_ns < %" PRId64 " AND (%s) "
		"GROUP BY source, intDiv(toUInt32(time), 600)) "
		"ARRAY JOIN ids AS id, begins AS b, ends AS e "
		"WHERE NOT arrayExists((id2, b2, e2) -> b2 < e AND e2 > b AND "
		"(e2 - b2 > e - b OR (e2 - b2 = e - b AND id2 > id)), ids, begins, ends)",
		MIN(since_unix_ns, INT64_MAX / 2) + SLACK_NS, MAX(until_unix_ns, 0) - SLACK_NS,
		condition ?: "1");
}
