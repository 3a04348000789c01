/* Capture keeps all time on CLOCK_MONOTONIC, the clock of its BPF programs and perf events. */
#pragma once

#include "daemon/profile/duration.h"

#include <stdint.h>
#include <time.h>

static inline uint64_t clock_read_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * NS_PER_S + now.tv_nsec;
}

static inline uint64_t clock_now_ns(void)
{
	return clock_read_ns(CLOCK_MONOTONIC);
}

/* Add it to a monotonic time to get the Unix time, as the wall clock is set at present. */
static inline int64_t clock_unix_offset_ns(void)
{
	return (int64_t)(clock_read_ns(CLOCK_REALTIME) - clock_now_ns());
}

static inline uint64_t sub_or_zero(uint64_t a, uint64_t b)
{
	return a > b ? a - b : 0;
}

/* How long the host has been suspended since it booted, to the millisecond. */
static inline uint64_t clock_slept_ns(void)
{
	/* Being preempted between the readings would look like sleep. */
	for (;;) {
		uint64_t before_ns = clock_now_ns(), boot_ns = clock_read_ns(CLOCK_BOOTTIME);

		if (clock_now_ns() - before_ns < NS_PER_MS)
			return sub_or_zero(boot_ns, before_ns);
	}
}
