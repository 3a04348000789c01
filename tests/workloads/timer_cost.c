/*
 * Prints the nanoseconds that one interrupt of a cpu-clock event takes from this thread, when
 * nothing is recorded: the median over pairs of short rounds, one with the timer and one without.
 */
#include "clock.h"

#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#define PERIOD_NS 100000
#define ROUNDS 1000000
#define PAIRS 501

static double work_ns(void)
{
	uint64_t start_ns = clock_ns(CLOCK_MONOTONIC);

	BURN(ROUNDS);
	return (double)(clock_ns(CLOCK_MONOTONIC) - start_ns);
}

static int compare(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) -
	       (*(const double *)a < *(const double *)b);
}

int main(void)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(attr),
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = PERIOD_NS,
		.disabled = 1,
	};
	int fd = (int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0);
	double costs_ns[PAIRS];

	CHECK(fd >= 0);
	for (int i = 0; i < PAIRS; i++) {
		double without_ns = work_ns();

		CHECK(ioctl(fd, PERF_EVENT_IOC_ENABLE, 0) == 0);

		double with_ns = work_ns();

		CHECK(ioctl(fd, PERF_EVENT_IOC_DISABLE, 0) == 0);
		costs_ns[i] = (with_ns - without_ns) / (with_ns / PERIOD_NS);
	}
	qsort(costs_ns, PAIRS, sizeof(*costs_ns), compare);
	printf("%.0f\n", costs_ns[PAIRS / 2]);
	return 0;
}
