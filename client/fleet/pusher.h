/*
 * Copies the daemon's stored windows to ClickHouse, the oldest first. Its cursor is the last row
 * that it wrote to `windows`, so the host keeps nothing, and the two can never disagree.
 */
#pragma once

#include "client/fleet/clickhouse.h"

struct pusher;

/* All of these must outlive the pusher. */
struct pusher_options {
	struct clickhouse *clickhouse;
	const char *socket_path;
	const char *cluster; /* may be NULL */
	const char *host;
	char *const *labels; /* "NAME=VALUE" up to a NULL; may be NULL */
};

struct pusher *pusher_new(const struct pusher_options *options);
void pusher_free(struct pusher *pusher);
typedef struct pusher pusher_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pusher_t, pusher_free)

enum push_outcome {
	PUSH_FAILED, /* it can be tried again */
	PUSH_MORE,
	PUSH_DONE, /* the server has all there is */
};

/* Sends one batch at most. With @partial, a minute that is not over will do. */
enum push_outcome pusher_step(struct pusher *pusher, bool partial, GError **error);

uint64_t pusher_count_batches(const struct pusher *pusher);
