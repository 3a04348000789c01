#include "daemon/capture/stalls/sweep_log.h"

#include "daemon/capture/clock.h"

#include <criterion/criterion.h>

Test(sweep_log, the_slowest_sweeps_of_a_period_limit_what_it_shows)
{
	struct sweep_log log = {0};
	uint64_t sweeps = 0;

	cr_assert_eq(sweep_log_interval_ns(&log, 0, UINT64_MAX), 0);
	for (uint64_t s = 0; s < 2000; s++) {
		sweep_log_note(&log, s * NS_PER_S, sweeps);
		sweeps += s >= 1500 && s < 1520 ? 2 : 20;
	}
	cr_assert_eq(sweep_log_interval_ns(&log, 1200 * NS_PER_S, 1510 * NS_PER_S),
		     500 * NS_PER_MS);
	cr_assert_eq(sweep_log_interval_ns(&log, 1200 * NS_PER_S, 1500 * NS_PER_S), 50 * NS_PER_MS);
	cr_assert_eq(sweep_log_interval_ns(&log, 1998 * NS_PER_S, 2000 * NS_PER_S), 50 * NS_PER_MS);
}
