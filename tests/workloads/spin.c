/* Runs in main > outer > inner. */
#include "workload.h"

static FRAME void inner(void)
{
	SPIN(); /* the hot line */
}

static FRAME void outer(void)
{
	inner();
	NO_TAIL_CALL();
}

int main(void)
{
	READY();
	outer();
	return 0;
}
