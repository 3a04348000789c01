/* Measures what a probe costs on this machine, trap and all, by tracing the daemon's own code. */
#pragma once

#include "daemon/capture/calls/sites.h"

/* It takes the first sites of the map. */
#define CALIBRATION_SITES 4

/*
 * Sets the costs of @bpf, and leaves its counters at zero. Only one may run at a time in the
 * daemon: two would each measure the other's probes too.
 */
bool calibration_run(struct calls_bpf *bpf, const char *proc_root, bool batched, GError **error);
