/* The rows of the Thread Summary: threads, or the groups of them that --group-by asks for. */
#pragma once

#include "daemon/summary/view.h"

#define SEVERAL_PROCESSES UINT32_MAX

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
	bool collapsed;		    /* idle threads with one stack */
};

struct groups {
	struct group *rows; /* in the order of the report */
	uint32_t n_rows;
	struct times times;
	uint32_t n_threads; /* with any time in the profile */
	uint32_t n_processes;
	const struct profile_entry **entries;
	GStringChunk *names;
};

void groups_init(struct groups *groups, const struct view *view,
		 const struct report_options *options);
void groups_clear(struct groups *groups);
