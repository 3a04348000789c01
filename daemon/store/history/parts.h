/* What the writer and the queries share. */
#pragma once

#include "daemon/store/history/history.h"

struct history {
	struct capture *capture;
	struct history_options options;
	GThread *thread;

	/* The writer's own. */
	struct store *store;
	uint64_t written_ns; /* the store has the timeline up to here */
	int64_t unix_offset_ns;

	GMutex lock; /* for all below */
	GCond changed;
	struct history_options wanted; /* for the writer to take, if is_reconfigured */
	bool is_reconfigured;
	bool stopping;
	bool stopped;
	GError *read_error;
	GHashTable *damaged; /* the IDs of such windows */
	bool damage_is_new;
	struct history_status status;
};

/* The profile of @request's selection, whose period this works out. Errors are capture's. */
struct profile *history_ask(struct history *history, const struct capture_request *request,
			    GError **error);

struct damage_listener history_listen_for_damage(struct history *history);

/* Has the writer deal with what a reader ran into, unless that store has been replaced since. */
void history_note_read_error(struct history *history, const GError *error, uint64_t generation);
