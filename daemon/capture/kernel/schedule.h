/* When the next sweep of some processes is due, given what their sweeps cost. */
#pragma once

#include "daemon/capture/clock.h"

#include <glib.h>

#define SLOWEST_INTERVAL_NS NS_PER_S
#define SMOOTHING 0.1

struct schedule {
	uint64_t due_ns;
	double cost_ns; /* of one sweep, smoothed like the next two */
	double moving;
	double interval_ns;
	unsigned int slowdown; /* 0 is none, like 1 */
};

static inline void smooth(double *average, double value)
{
	*average += SMOOTHING * (value - *average);
}

/* A jittered interval keeps the sweeps out of step with periodic work. */
static inline void schedule_next(struct schedule *schedule, unsigned int hz, double budget)
{
	double interval_ns = MAX((double)NS_PER_S / hz,
				 MIN(schedule->cost_ns / budget, (double)SLOWEST_INTERVAL_NS));

	if (schedule->slowdown > 1)
		interval_ns = MIN(interval_ns * schedule->slowdown, (double)SLOWEST_INTERVAL_NS);
	schedule->interval_ns = interval_ns;
	schedule->due_ns = clock_now_ns() + interval_ns * g_random_double_range(0.5, 1.5);
}
