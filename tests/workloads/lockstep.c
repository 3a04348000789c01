/* lockstep HZ: runs in on_tick() for the first 30% of each period, and in between_ticks() after. */
#include "clock.h"

#include <stdbool.h>

static uint64_t period_ns;

static bool is_tick(void)
{
	return clock_ns(CLOCK_MONOTONIC) % period_ns < period_ns * 3 / 10;
}

static FRAME void on_tick(void)
{
	while (is_tick())
		BURN(1000);
}

static FRAME void between_ticks(void)
{
	while (!is_tick())
		BURN(1000);
}

int main(int argc, char **argv)
{
	CHECK(argc == 2);
	period_ns = 1000 * NS_PER_MS / strtoul(argv[1], NULL, 10);
	READY();
	for (;;) {
		on_tick();
		between_ticks();
	}
}
