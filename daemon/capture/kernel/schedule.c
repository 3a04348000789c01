#include "daemon/capture/kernel/schedule.h"

#include "daemon/capture/clock.h"

#include <glib.h>

/* Shares of one core. The host's budget grows with the processes that are lively. */
#define BUDGET_IDLE 0.0004
#define BUDGET_PER_LIVELY_PROCESS 0.003
#define BUDGET_MAX 0.01
#define SLOWEST_INTERVAL_NS NS_PER_S

/* A share of the machine. */
#define BUDGET_THOROUGH 0.0004
#define SLOWEST_THOROUGH_NS (500 * NS_PER_MS)

#define SMOOTHING 0.1
#define WAKING_SHARE 0.5
#define LIVELY_MEMORY_NS (2.0 * NS_PER_S)

void smooth(double *average, double value)
{
	*average += SMOOTHING * (value - *average);
}

/* A jittered interval keeps the sweeps out of step with periodic work. */
static uint64_t jitter_ns(double interval_ns)
{
	return (uint64_t)(interval_ns * g_random_double_range(0.5, 1.5));
}

void schedule_next(struct schedule *schedule, unsigned int hz, double budget, uint64_t now_ns)
{
	double interval_ns = MAX((double)NS_PER_S / hz,
				 MIN(schedule->cost_ns / budget, (double)SLOWEST_INTERVAL_NS));

	if (schedule->slowdown > 1)
		interval_ns = MIN(interval_ns * schedule->slowdown, (double)SLOWEST_INTERVAL_NS);
	schedule->interval_ns = interval_ns;
	schedule->due_ns = now_ns + jitter_ns(interval_ns);
}

/* At one sweep a second, smoothing alone would take long to notice that the host has woken. */
void schedule_note_lively(struct schedule *schedule, unsigned int lively, bool is_thorough)
{
	double counted = MIN(lively, BUDGET_MAX / BUDGET_PER_LIVELY_PROCESS);

	if (is_thorough)
		schedule->lively += MIN(schedule->interval_ns / LIVELY_MEMORY_NS, 1) *
				    (counted - schedule->lively);
	schedule->lively = MAX(schedule->lively, counted * WAKING_SHARE);
}

double schedule_host_budget(const struct schedule *schedule)
{
	return MIN(BUDGET_IDLE + BUDGET_PER_LIVELY_PROCESS * schedule->lively, BUDGET_MAX);
}

void thoroughness_next(struct thoroughness *thoroughness, uint64_t began_ns, uint64_t cost_ns,
		       unsigned int cpus)
{
	smooth(&thoroughness->cost_ns, (double)cost_ns);
	thoroughness->interval_ns =
		MIN(thoroughness->cost_ns / (BUDGET_THOROUGH * cpus), (double)SLOWEST_THOROUGH_NS);
	thoroughness->due_ns = began_ns + jitter_ns(thoroughness->interval_ns);
}
