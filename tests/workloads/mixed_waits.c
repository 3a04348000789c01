/* Bursts of short waits, 80 ms in one function and then 200 ms in another, between long waits. */
#include "clock.h"

static FRAME void sleep_by_the_ms(uint64_t ms)
{
	for (uint64_t end_ns = clock_ns(CLOCK_MONOTONIC) + ms * NS_PER_MS;
	     clock_ns(CLOCK_MONOTONIC) < end_ns;)
		CHECK(usleep(1000) == 0);
}

static FRAME void wait_early(void)
{
	sleep_by_the_ms(80);
	NO_TAIL_CALL();
}

static FRAME void wait_late(void)
{
	sleep_by_the_ms(200);
	NO_TAIL_CALL();
}

int main(void)
{
	READY();
	for (;;) {
		wait_early();
		wait_late();
		CHECK(usleep(150 * 1000) == 0);
	}
}
