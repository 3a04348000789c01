/* A profile's stalls, with like ones grouped: of one program, for one cause, on one call path. */
#pragma once

#include "daemon/profile/stalls.h"
#include "daemon/summary/stalls/path.h"

enum stall_cause {
	STALL_WORKING,
	STALL_BLOCKED,
	STALL_STARVED, /* of a CPU */
	STALL_STOPPED,
};

/* Whether it strikes from outside, so that where the thread was is chance. */
static inline bool stall_cause_is_external(enum stall_cause cause)
{
	return cause == STALL_STARVED || cause == STALL_STOPPED;
}

struct stall_group {
	enum stall_cause cause;
	GPtrArray *stalls; /* of struct profile_stall, by start */
	const struct profile_stall *worst;
	const struct profile_stall *typical; /* the one whose path and wait stand for all */
	uint32_t stack;			     /* the call path that most of them share */
	uint32_t n_threads;
	uint32_t n_processes;
	uint64_t total_ns;
	uint64_t runnable_ns;
	uint64_t median_ns;
	uint64_t period_ns; /* 0 unless they recur steadily */
	bool throttled;
	bool ongoing; /* one goes on at the end of the period */
	bool began;   /* the period starts with a stretch that is clearly free of them */
};

struct stall_groups {
	const struct view *view;
	GPtrArray *groups;   /* the most time lost first; waits for a peer, then a CPU, last */
	uint32_t *group_of;  /* by row of the profile's stalls */
	GHashTable *threads; /* from a thread to a GPtrArray of its stalls */
};

void stall_groups_init(struct stall_groups *groups, const struct view *view);
void stall_groups_clear(struct stall_groups *groups);
typedef struct stall_groups stall_groups_t;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(stall_groups_t, stall_groups_clear)

/* The stalls of the threads that have @entries, by start. The caller owns the array. */
GPtrArray *stall_groups_of_entries(const struct stall_groups *groups,
				   const struct profile_entry *const *entries, uint32_t n_entries);

/* The state that most of the group's time was spent in. */
enum thread_state stall_group_state(const struct stall_group *group);

/* @stack of @stall as reports show it: off the CPU, it ends at the last user frame. */
uint32_t stall_shown_stack(const struct view *view, const struct profile_stall *stall,
			   uint32_t stack);

/* What it would have lasted with a CPU to itself. */
static inline uint64_t stall_own_ns(const struct profile_stall *stall)
{
	return stall->duration_ns - MIN(stall->runnable_ns, stall->duration_ns);
}
