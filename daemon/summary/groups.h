/* The rows of the Thread Summary: threads, or the groups of them that --group-by asks for. */
#pragma once

#include "daemon/summary/view.h"

#define SEVERAL_PROCESSES UINT32_MAX

/* With the header, this many rows of the Thread Summary fill a screen. */
#define ABRIDGED_SUMMARY_ROWS 10

/* Its part in contention, by rising urgency. */
enum involvement {
	INVOLVED_NOT,
	INVOLVED_AS_HOLDER,
	INVOLVED_AS_WAITER,
};

struct group {
	const char *name;
	struct times times;
	const struct profile_entry **entries;
	uint32_t n_entries;
	const struct profile_entry *heaviest;
	uint32_t n_threads;
	uint32_t n_processes;
	uint32_t process;	    /* or SEVERAL_PROCESSES */
	uint32_t lowest_tid;	    /* of its threads */
	struct times process_times; /* of all the processes that it draws on, whole */
	uint64_t stuck;		    /* the weight that others held it up for */
	uint64_t life_ns;	    /* what its share of a CPU is taken over; 0 when unknown */
	enum involvement involvement;
	const struct profile_entry *stuck_now; /* the presence that has been for longest, or NULL */
	bool collapsed;			       /* idle threads with one stack */
};

/* The TID that its row shows; 0 for several threads, unless they are idle alike. */
static inline uint32_t group_tid(const struct group *group)
{
	return group->n_threads == 1 || group->collapsed ? group->lowest_tid : 0;
}

struct groups {
	struct group *rows; /* in the order of the report */
	uint32_t n_rows;
	struct times times;
	uint32_t n_threads; /* with any time in the profile; an exec makes no new one */
	uint32_t n_processes;
	const struct profile_entry **entries;
	GStringChunk *names;
};

void groups_init(struct groups *groups, const struct view *view,
		 const struct report_options *options);
void groups_clear(struct groups *groups);
