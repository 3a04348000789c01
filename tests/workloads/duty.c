/* Runs for 10 ms and sleeps for 30. */
#include "clock.h"

static FRAME void work(void)
{
	BURN_CPU_MS(10);
}

static FRAME void rest(void)
{
	clock_nanosleep(CLOCK_MONOTONIC, 0, &(struct timespec){.tv_nsec = 30 * NS_PER_MS}, NULL);
}

int main(void)
{
	READY();
	for (;;) {
		work();
		rest();
	}
}
