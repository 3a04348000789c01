/* Finds the living process that a selection names by number. For the capture thread. */
#pragma once

#include "daemon/capture/query/scope.h"
#include "daemon/capture/timeline/tracker.h"

/* The one with a living thread @tid, or NULL. */
struct process *lookup_by_thread(const struct tracker *tracker, uint32_t tid);

/* By its PID, or else its TID. NULL if it names none, or there is none. */
struct process *lookup_process(const struct tracker *tracker, const struct selection *selection);

/* Sets @error, and returns true, if that process is someone else's or the PID is a thread's. */
bool lookup_explain(const struct tracker *tracker, const struct scope *scope, GError **error);
