/*
 * All that the daemon remembers: capture's timeline, and the store that a thread of its own copies
 * it to, window by window. Trouble with the store never stops sampling; it shows in the status.
 *
 * Every function but history_stop() and history_free() may be called from any thread.
 */
#pragma once

#include "daemon/capture/capture.h"
#include "daemon/store/reader.h"

#define HISTORY_DEFAULT_WINDOW_NS (10 * STORE_SECOND_NS)

struct history;

struct history_options {
	const char *directory; /* NULL: nothing is stored */
	uint64_t window_ns;
	uint64_t max_age_ns;
	size_t max_bytes;
};

struct history_status {
	bool enabled;
	bool readable;
	char problem[512];	  /* why windows are not being written; empty while they are */
	char set_aside[512];	  /* the damaged store that this run last renamed, if any */
	uint64_t generation;	  /* how many it has renamed */
	uint64_t damaged_windows; /* that this run has met, and left out */
	bool knows_free_bytes;
	uint64_t free_bytes; /* on the file system of the store */
	size_t max_bytes;
	struct store_usage usage;
};

/* @capture must outlive it. */
struct history *history_new(struct capture *capture, const struct history_options *options);

/* Takes all of @options but the directory. */
void history_reconfigure(struct history *history, const struct history_options *options);

/* Has the open window written, and waits up to @patience_ns for that. */
void history_stop(struct history *history, uint64_t patience_ns);

/* After history_stop(). No call may be in progress. */
void history_free(struct history *history);

struct capture *history_get_capture(const struct history *history);

/* Does not block. */
void history_get_status(struct history *history, struct history_status *status);

/*
 * The profile of @selection: since @lease began if there is one, else over the selection's period.
 * That is exact as far back as the timeline reaches, and widened to whole windows before that.
 * Errors are capture's.
 */
struct profile *history_query(struct history *history, const struct selection *selection,
			      const struct viewer *viewer, const struct capture_lease *lease,
			      GError **error);

/*
 * The same for the moment at which @selection's period ends; both its ends must be given. If the
 * timeline has it, the presences are of then and *@testimonies has a struct testimony for each. If
 * not, that is NULL and the profile is of the window around it.
 */
struct profile *history_query_moment(struct history *history, const struct selection *selection,
				     const struct viewer *viewer, GArray **testimonies,
				     GError **error);

/* store_reader_read_run(), for those who may see everything. Errors are capture's. */
bool history_read_run(struct history *history, struct store_cursor after, bool partial,
		      struct store_run *run, GError **error);
