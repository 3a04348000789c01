/*
 * Sampling afresh: takes a lease on the connection, and returns when its period is over. Ctrl-C or
 * SIGTERM only ends the period, so the caller still gets what there is.
 */
#pragma once

#include "client/remote/remote.h"
#include "client/runtimes/runtimes.h"
#include "client/source/source.h"

/*
 * Samples the source's command to its end, and narrows the selection to that command and its
 * descendants; or else samples for the source's duration, ending early if its PID or TID goes away.
 * @announcement, which may be NULL, is printed once sampling has begun.
 * A command sets *@launched, even on failure. Free that once the daemon has answered.
 */
bool sample_afresh(struct remote *remote, struct source *source, const char *announcement,
		   struct launch **launched, GError **error);

/* Only takes the lease. @frequency_hz may be 0, for the daemon's own. */
bool sample_attach(struct remote *remote, const struct selection *selection,
		   unsigned int frequency_hz, GError **error);
