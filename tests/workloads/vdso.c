/* Runs in the vDSO. The coarse clock needs no system call, whatever the clock source. */
#include "workload.h"

#include <time.h>

static FRAME void read_clock(void)
{
	struct timespec now;

	for (;;) {
		clock_gettime(CLOCK_MONOTONIC, &now);
		clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
	}
}

int main(void)
{
	READY();
	read_clock();
	return 0;
}
