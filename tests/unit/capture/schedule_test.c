#include "daemon/capture/clock.h"
#include "daemon/capture/kernel/schedule.h"

#include <criterion/criterion.h>

#define MAX_HZ 19

/* Sweeps for @seconds, meeting @lively processes each time. Returns the rate at the end. */
static double sweep_for(struct schedule *schedule, unsigned int lively, double seconds)
{
	uint64_t end_ns = schedule->due_ns + (uint64_t)(seconds * NS_PER_S);

	do {
		schedule_note_lively(schedule, lively, true);
		schedule_next(schedule, MAX_HZ, schedule_host_budget(schedule), schedule->due_ns);
	} while (schedule->due_ns < end_ns);
	return NS_PER_S / schedule->interval_ns;
}

Test(schedule, an_idle_host_is_swept_once_a_second_and_a_busy_one_at_the_full_rate)
{
	struct schedule schedule = {.cost_ns = 500 * NS_PER_US};

	cr_assert_float_eq(sweep_for(&schedule, 0, 30), 1, 0.01);
	cr_assert_float_eq(sweep_for(&schedule, 8, 30), MAX_HZ, 0.01);
	cr_assert_float_eq(sweep_for(&schedule, 0, 30), 1, 0.01);
}

Test(schedule, one_sweep_that_meets_life_raises_the_rate)
{
	struct schedule schedule = {.cost_ns = 500 * NS_PER_US};

	sweep_for(&schedule, 0, 30);
	cr_assert_geq(sweep_for(&schedule, 1, 0), 3.7);
}

Test(schedule, a_sweep_that_spares_threads_never_lowers_the_budget)
{
	struct schedule schedule = {.cost_ns = 500 * NS_PER_US};

	sweep_for(&schedule, 2, 30);

	double budget = schedule_host_budget(&schedule);

	for (int i = 0; i < 100; i++)
		schedule_note_lively(&schedule, 0, false);
	cr_assert_float_eq(schedule_host_budget(&schedule), budget, 1e-9);
}

Test(schedule, dear_sweeps_fall_to_once_a_second_and_no_lower)
{
	struct schedule schedule = {.cost_ns = 50 * NS_PER_MS};

	cr_assert_float_eq(sweep_for(&schedule, 100, 30), 1, 0.01);
}
