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
	bool stopping;
	bool stopped;
	GError *read_error;
	struct history_status status;
};

/* Has the writer deal with what a reader ran into, unless that store has been replaced since. */
void history_note_read_error(struct history *history, const GError *error, uint64_t generation);
