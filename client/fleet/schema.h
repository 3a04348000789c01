/*
 * The fleet's tables, which schema.c lists and docs/fleet.md explains.
 *
 * A batch is one attempt to send about a minute of one host. Its rows carry a random number, and
 * its row in `windows` is written last. Rows count only if schema_append_counted() gives their
 * number, so neither a retry nor half an attempt needs FINAL, or deleting.
 */
#pragma once

#include "client/fleet/clickhouse.h"

#define SCHEMA_VERSION 1
#define SCHEMA_DAY_S 86400 /* the span of a partition */

enum fleet_table {
	FLEET_FRAMES,
	FLEET_STACKS,
	FLEET_SAMPLES,
	FLEET_STALLS,
	FLEET_WINDOWS,
	N_FLEET_TABLES,
};

/* The statements that make the schema on one server, in order. @cluster may be NULL. */
GPtrArray *schema_list_statements(const char *database, const char *cluster);

/*
 * Fails unless the server has this version, and for @cluster if that is not NULL. Without any
 * schema the error is CLICKHOUSE_ERROR_NO_TABLE.
 */
bool schema_check(struct clickhouse *clickhouse, const char *cluster, GError **error);

/* Like schema_check(), but makes the schema if there is none. */
bool schema_ensure(struct clickhouse *clickhouse, const char *cluster, GError **error);

/* @rows are RowBinary, with every column that has no default, in order. */
bool schema_insert(struct clickhouse *clickhouse, enum fleet_table table, const GString *rows,
		   GError **error);

/* The `time` of a batch: the start of the minute that has its middle. */
uint32_t schema_time_of(int64_t since_unix_ns, int64_t until_unix_ns);

/* Appends a condition on `time` that holds for every batch that overlaps the period. */
void schema_append_near(GString *sql, int64_t since_unix_ns, int64_t until_unix_ns);

/*
 * Appends a SELECT of the batches that count and overlap the period, for "batch GLOBAL IN (...)".
 * @condition, on the columns of `windows`, may be NULL.
 */
void schema_append_counted(GString *sql, const char *database, int64_t since_unix_ns,
			   int64_t until_unix_ns, const char *condition);
