/* For workloads that run for a given time. */
#pragma once

#include "workload.h"

#include <stdint.h>
#include <time.h>

#define NS_PER_MS UINT64_C(1000000)

static inline uint64_t clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000 * NS_PER_MS + now.tv_nsec;
}

/* By the thread's own clock, so that a busy machine does not change the number of samples. */
#define BURN_CPU_MS(ms)                                                             \
	for (uint64_t end_ns_ = clock_ns(CLOCK_THREAD_CPUTIME_ID) + (ms)*NS_PER_MS; \
	     clock_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns_;)                          \
	BURN(100000)
