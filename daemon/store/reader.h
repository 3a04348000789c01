/*
 * Answers questions from the store. A reader sees it as it was when the reader was opened, and
 * neither waits for the writer nor holds it up. It belongs to one thread.
 */
#pragma once

#include "daemon/profile/selection.h"
#include "daemon/store/store.h"

struct store_reader;

struct store_request {
	const struct selection *selection; /* its period is not looked at */
	bool privileged;		   /* else no kernel frames, and only what these two own */
	uint32_t uid;
	uint32_t gid;

	/* Every window that overlaps this is taken whole. */
	int64_t since_unix_ns;
	int64_t until_unix_ns;

	/* Dates windows by how long ago they were, so that a step of the wall clock hides none. */
	bool by_age;
	int64_t unix_offset_ns; /* from the monotonic clock to the wall clock, at present */
	int64_t slept_ns;	/* how long the host has been suspended in this boot */

	/* A part of the answer from elsewhere, or NULL. The windows of its period are left out. */
	const struct profile *recent;

	size_t max_rows; /* of stacks and entries, a thread counting as several; 0: no limit */

	struct damage_listener damage; /* a damaged window is a gap in the answer */
};

struct store_answer {
	struct profile *profile; /* NULL if no window was taken; it may have no threads */
	bool met_hidden;	 /* the selection picks something that the viewer may not see */
	bool too_large;		 /* it outgrew @max_rows, and is incomplete */
};

/* One boot of one store. It has the windows from @begin_ns up to the next source. */
struct store_source {
	int64_t id; /* random, and positive */
	int64_t begin_ns;
};

/* A place in a copy of the store: the edges, on the store's clock, of the last run in it. */
struct store_cursor {
	int64_t begin_ns;
	int64_t end_ns;
};

/*
 * The windows of one round minute, as far as they have no hole, or one that is longer. They are
 * those that the store merges later, so of two runs that overlap, the later contains the earlier.
 */
struct store_run {
	GArray *sources;   /* struct store_source, the oldest first */
	int64_t oldest_ns; /* where the store begins, and ends */
	int64_t latest_ns;
	struct store_cursor place; /* zeros if there is no run */
	struct profile *profile;   /* NULL without a run, or if all of it is damaged */
};

void store_run_clear(struct store_run *run);
typedef struct store_run store_run_t;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(store_run_t, store_run_clear)

struct store_run_request {
	struct store_cursor after;
	bool partial; /* a minute that is not over will do */
	struct damage_listener damage;
};

/* The store must be open for writing in this boot. */
struct store_reader *store_reader_open(const char *directory, GError **error);
void store_reader_close(struct store_reader *reader);
typedef struct store_reader store_reader_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(store_reader_t, store_reader_close)

/* For a boot that the writer has found no room to record. 0 changes nothing. */
void store_reader_set_clock(struct store_reader *reader, int64_t unwritten_clock_ns);

/* The first monotonic time, from @from_ns on, that is not inside a window. */
uint64_t store_reader_find_edge(struct store_reader *reader, uint64_t from_ns);

bool store_reader_read(struct store_reader *reader, const struct store_request *request,
		       struct store_answer *answer, GError **error);

/* The first run that ends after the cursor. Clear @run whether or not it fails. */
bool store_reader_read_run(struct store_reader *reader, const struct store_run_request *request,
			   struct store_run *run, GError **error);
