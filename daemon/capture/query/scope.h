/* Which processes a selection picks, and which of those its viewer may see. */
#pragma once

#include "daemon/capture/capture.h"
#include "daemon/capture/timeline/identity.h"

struct scope {
	const struct selection *selection;
	struct viewer viewer;
	struct process_key excluded; /* zero: none */
	uint64_t since_ns; /* the children of whoever had the PID before this are left out */
};

/* These read labels: call them on the capture thread, or under the labels lock. */

/* By everything but threads and command line, which can differ from one moment to the next. */
bool scope_picks(const struct scope *scope, const struct process *process);
bool scope_may_see(const struct scope *scope, const struct process *process);

/* Picks it and may see it. @scope is a struct scope. */
bool scope_includes(const void *scope, const struct process *process);

/* Its strings are borrowed from @process. */
struct profile_process process_describe(const struct process *process);
