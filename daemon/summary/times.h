/* Time by state, and how it is written in a report. */
#pragma once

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

static inline double percent_of(uint64_t part, uint64_t whole)
{
	return whole ? 100.0 * (double)part / (double)whole : 0;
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

void put_integer(json_t *object, const char *key, uint64_t value);
void put_percent(json_t *object, const char *key, uint64_t part, uint64_t whole);

/* Sets nothing unless @flag is true. */
void put_flag(json_t *object, const char *key, bool flag);

/* Sets nothing if @text is NULL. */
void put_string(json_t *object, const char *key, const char *text);
