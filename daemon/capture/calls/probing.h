/* The probes that a trace has in its process, native and Python's. One thread at a time. */
#pragma once

#include "daemon/capture/calls/targets.h"

struct probing;

/* Takes @targets, also on failure. All traces share one @calibration_lock. */
struct probing *probing_start(struct targets *targets, const struct traces_options *options,
			      bool per_thread, GMutex *calibration_lock, GError **error);
void probing_free(struct probing *probing);

/* To be called often. False once the trace has ended, with its process or for its cost. */
bool probing_poll(struct probing *probing);

/* Takes the probes out. The table can still be read. */
void probing_stop(struct probing *probing, const char *reason); /* NULL: it was asked to */

/* The table so far, as the socket carries it. */
json_t *probing_read(struct probing *probing);
