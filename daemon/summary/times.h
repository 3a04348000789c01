/* Time by state, and the period that it is measured against. */
#pragma once

#include "daemon/summary/put.h"
#include "daemon/summary/report.h"

/* A weight is in nanoseconds, or in samples where the profile has only counts. */
struct times {
	uint64_t samples;
	uint64_t weights[N_THREAD_STATES];
};

static inline void times_add(struct times *sum, const struct times *times)
{
	sum->samples += times->samples;
	for (size_t state = 0; state < N_THREAD_STATES; state++)
		sum->weights[state] += times->weights[state];
}

static inline uint64_t times_running(const struct times *times)
{
	return times->weights[STATE_RUNNING] + times->weights[STATE_SPINNING];
}

static inline uint64_t times_blocked(const struct times *times)
{
	return times->weights[STATE_BLOCKED] + times->weights[STATE_WAITING];
}

/* Time on a CPU or wanting one. */
static inline uint64_t times_busy(const struct times *times)
{
	return times_running(times) + times->weights[STATE_RUNNABLE];
}

static inline uint64_t times_total(const struct times *times)
{
	return times_busy(times) + times_blocked(times);
}

/* For sorting with the larger first. */
static inline int compare_descending(uint64_t a, uint64_t b)
{
	return (a < b) - (a > b);
}

/* What @sort orders by: the total, for a key that is no quantity. */
uint64_t times_measure(const struct times *times, enum report_sort sort);

/* Sets "percent", "running_percent" and "blocked_percent"; in these, runnable counts as blocked. */
void put_shares(json_t *object, const struct times *times, const struct times *whole);

/* The length of the period; 0 when it is unknown. */
uint64_t period_duration_ns(const struct profile_info *info);

/* The same less its gaps, which is what a rate is taken over. */
uint64_t period_covered_ns(const struct profile *profile);
