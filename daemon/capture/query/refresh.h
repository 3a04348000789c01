/* Brings the timeline up to this instant for the threads of one scope. For the capture thread. */
#pragma once

#include "daemon/capture/engine.h"

struct refresh {
	struct capture *capture;
	const struct scope *scope;
	bool wait_for_stacks;
	bool wait_for_exits; /* for the final accounts of all that have just exited */
	GPtrArray *stalls;   /* gets a struct stall_note for each that the timeline lacks */
	GArray *presences;   /* if not NULL, gets a struct presence for each living thread */

	uint64_t begun_ns;	 /* when it is done, the timeline is complete up to here */
	size_t n_late;		 /* stacks and threads that it had to do without */
	uint32_t holder_pids[8]; /* processes outside the scope that hold what it waits for */
	size_t n_holders;
	bool extended; /* by one more sweep */
	uint64_t ticket;
	uint64_t swept_ns;
};

/* A step for mailbox_await(). */
bool refresh_step(struct refresh *refresh, bool time_is_up);

/* Fills in @refresh's stalls. Call it before the timeline is viewed. */
void refresh_peek_stalls(struct refresh *refresh);
