/*
 * Sampling afresh: takes a lease on the connection, and returns when its period is over. Ctrl-C or
 * SIGTERM only ends the period, so the caller still gets what there is.
 */
#pragma once

#include "client/remote.h"
#include "daemon/profile/selection.h"

/* @frequency_hz may be 0, for the daemon's own rate. Ends early if the PID or TID goes away. */
bool sample_for_duration(struct remote *remote, const struct selection *selection,
			 unsigned int frequency_hz, uint64_t duration_ns, GError **error);

/* Runs @argv to its end, and narrows @selection to that command and its descendants. */
bool sample_command(struct remote *remote, struct selection *selection, unsigned int frequency_hz,
		    char *const *argv, GError **error);
