/*
 * ClickHouse over HTTP. Certificates are verified, no redirect is followed, and the password is
 * in no URL or error. Every query fails rather than answer in part: a shard that is down, or a
 * limit that is reached, is an error whatever the server's own settings say.
 *
 * A connection belongs to one thread. The SQL must suit version 18.16 and current ones.
 */
#pragma once

#include "client/cli/arguments.h"

#define CLICKHOUSE_ERROR (clickhouse_error_quark())
GQuark clickhouse_error_quark(void);

enum clickhouse_error {
	CLICKHOUSE_ERROR_FAILED,
	CLICKHOUSE_ERROR_NO_TABLE, /* or no database */
};

struct clickhouse;

struct clickhouse_options {
	const char *url;	 /* http[s]://HOST[:PORT][/PATH][?database=NAME] */
	const char *credentials; /* a file that holds USER:PASSWORD; may be NULL, like the next */
	const char *ca_file;	 /* trusted in place of the system's authorities */
};

/* @url, with --credentials and --ca-file or else their variables of the environment. */
struct clickhouse_options clickhouse_options_read(const char *url,
						  const struct arguments *arguments);

/* Does not connect yet. A bad URL is a usage error. */
struct clickhouse *clickhouse_new(const struct clickhouse_options *options, GError **error);
void clickhouse_free(struct clickhouse *clickhouse);
typedef struct clickhouse clickhouse_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(clickhouse_t, clickhouse_free)

/* Letters, digits and underscores, so SQL takes it as it is. Tables must be qualified with it. */
const char *clickhouse_get_database(const struct clickhouse *clickhouse);

/* The server's URL, for messages. */
const char *clickhouse_get_name(const struct clickhouse *clickhouse);

/* During a request, @gives_up is asked at least once a second whether to abandon it. */
void clickhouse_set_watch(struct clickhouse *clickhouse, bool (*gives_up)(void *data), void *data);

/* The whole answer, in the FORMAT that @sql names; for RowBinary see row_binary.h. */
GBytes *clickhouse_query(struct clickhouse *clickhouse, const char *sql, GError **error);

/* @statement is "INSERT INTO ... FORMAT ...". On failure, any of @rows may have been stored. */
bool clickhouse_insert(struct clickhouse *clickhouse, const char *statement, const GString *rows,
		       GError **error);

/* Appends @text as a literal, which is printable ASCII whatever @text holds. */
void sql_append_string(GString *sql, const char *text);
