/*
 * One question to the fleet's store. It takes several queries while hosts go on pushing, so it
 * first fixes the batches that all of them read. No answer is trusted.
 */
#pragma once

#include "client/fleet/clickhouse.h"
#include "client/fleet/row_binary.h"
#include "client/source/source.h"

/* By default a query is parsed into at most 50,000 elements, and one may have three lists. */
#define QUESTION_MAX_IDS 12000

struct question {
	struct clickhouse *clickhouse;
	const char *database;
	const struct fleet_source *fleet;
	const struct selection *selection;
	int64_t since_unix_ns; /* as asked; the batches that overlap it count whole */
	int64_t until_unix_ns;
	char *windows;	    /* the condition for the rows of `windows` that count */
	char *samples;	    /* the same for `samples` and `stalls`, with the selection */
	uint32_t n_damaged; /* batches left out, because rows of theirs are lost or repeated */
};

/* @source must outlive it. */
struct question *question_new(const struct source *source, GError **error);
void question_free(struct question *question);
typedef struct question question_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(question_t, question_free)

/* Takes one row from @cursor, or refuses it with false. */
typedef bool row_reader(struct row_cursor *cursor, void *data);

/* Runs "SELECT " and @format, which has no FORMAT clause, and gives each row to @read. */
bool question_select(const struct question *question, row_reader *read, void *data, GError **error,
		     const char *format, ...) G_GNUC_PRINTF(5, 6);

/* "(1,2,3)". @count is from 1 to QUESTION_MAX_IDS. */
char *question_list_ids(const uint64_t *ids, size_t count);

/* A string of a row, made valid UTF-8; free it. */
char *question_get_text(struct row_cursor *cursor);
