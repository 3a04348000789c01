/*
 * Exact accounting of calls from a stream of entries and exits, with a stack for each thread.
 * Threads may interleave in any way, but each one's events come in order. Every duration is kept,
 * in ticks, and a figure is rounded to nanoseconds once, at the end.
 *
 * Errors are in the domain PROFILE_ERROR. After one, the account can only be freed.
 */
#pragma once

#include "daemon/profile/calls.h"

#define CALL_ACCOUNT_MAX_ROWS 250000
#define CALL_ACCOUNT_MAX_THREADS 250000
#define CALL_ACCOUNT_MAX_PAIRS 2000000 /* of a thread and a function that it calls */
#define CALL_ACCOUNT_MAX_OPEN 4000000  /* calls, of all threads together */

enum call_event_kind {
	CALL_ENTRY,
	CALL_EXIT,     /* by a return, or by a tail call */
	CALL_UNCLOSED, /* the open call is over, and nobody knows since when */
};

struct call_thread {
	uint64_t key; /* tells it from the others */
	uint32_t pid;
	uint32_t tid;
	const char *name; /* may be NULL; outlives the account */
};

struct call_event {
	enum call_event_kind kind;
	uint32_t function;
	uint64_t ticks;
};

struct call_account_options {
	bool keep_going;	   /* an exit that does not match is counted and skipped */
	bool deduce_sibling_calls; /* an exit closes the calls above its own too */
	bool recursive_calls_only; /* from a function's re-entry until its outermost call ends */
	bool per_thread;

	/* Names the function @row->id. The strings need last only until the next call. */
	void (*describe)(struct call_row *row, void *data);
	void *data;
};

typedef struct call_account call_account;

struct call_account *call_account_new(const struct call_account_options *options);
void call_account_free(struct call_account *account);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(call_account, call_account_free)

bool call_account_add(struct call_account *account, const struct call_thread *thread,
		      const struct call_event *event, GError **error);

/* A row for each function with a finished or an unclosed call. @ticks_per_second is not 0. */
struct call_table *call_account_finish(struct call_account *account, uint64_t ticks_per_second,
				       GError **error);

/* The key of a thread whose IDs are all that tells it apart. */
static inline struct call_thread call_thread_of(uint32_t pid, uint32_t tid)
{
	return (struct call_thread){.key = (uint64_t)pid << 32 | tid, .pid = pid, .tid = tid};
}
