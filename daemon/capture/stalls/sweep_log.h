/*
 * How often the host has been swept. A thread's own count leaves out the sweeps that passed over it
 * for being restless, though those would have caught a stall.
 */
#pragma once

#include "daemon/capture/clock.h"

#include <stddef.h>

#define SWEEP_LOG_ENTRIES 256

struct sweep_log {
	struct sweep_log_entry {
		uint64_t time_ns;
		uint64_t sweeps;
	} entries[SWEEP_LOG_ENTRIES];
	size_t count; /* ever made */
};

/* @sweeps is the total so far. */
void sweep_log_note(struct sweep_log *log, uint64_t now_ns, uint64_t sweeps);

/* The mean interval in the slowest few seconds in or next to a period; 0 if that is not known. */
uint64_t sweep_log_interval_ns(const struct sweep_log *log, uint64_t since_ns, uint64_t until_ns);
