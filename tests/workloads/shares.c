/* Divides its CPU time 60/30/10 among three functions. */
#include "workload.h"

#define ROUNDS_PER_PERCENT 1000UL

static FRAME void sixty(void)
{
	BURN(60 * ROUNDS_PER_PERCENT);
}

static FRAME void thirty(void)
{
	BURN(30 * ROUNDS_PER_PERCENT);
}

static FRAME void ten(void)
{
	BURN(10 * ROUNDS_PER_PERCENT);
}

int main(void)
{
	READY();
	for (;;) {
		sixty();
		thirty();
		ten();
	}
}
