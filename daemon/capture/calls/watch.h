/* Decides when a trace has to end: its process is gone, or pays too much for the probes. */
#pragma once

#include "daemon/profile/calls.h"

#include <sys/types.h>

struct watch *watch_new(const char *proc_root, pid_t pid, unsigned max_cost_percent,
			GError **error);
void watch_free(struct watch *watch);

/* Fails if it has exited, even while other threads run. */
bool watch_check_main_thread(const struct watch *watch, GError **error);

/* @cost_ns is what the probes have cost so far. Call it many times a second. */
enum call_ending watch_check(struct watch *watch, uint64_t cost_ns);

/* After CALLS_END_TOO_DEAR, a clause that says by how much; else NULL. */
const char *watch_detail(const struct watch *watch);
