/* Runs in two levels of inlined functions. Tests find the lines by their comments. */
#include "workload.h"

static inline __attribute__((always_inline)) void inlined_inner(void)
{
	SPIN(); /* the hot line */
}

static inline __attribute__((always_inline)) void inlined_outer(void)
{
	inlined_inner();
	NO_TAIL_CALL();
}

static FRAME void host(void)
{
	inlined_outer();
	NO_TAIL_CALL();
}

int main(void)
{
	READY();
	host();
	return 0;
}
