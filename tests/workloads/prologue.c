/* Runs in half-built frames, and in a leaf that has none. */
#include "edges.h"
#include "workload.h"

static FRAME void frameless_leaf(void)
{
	BURN(10000);
}

static FRAME void caller(void)
{
	slow_prologue();
	frameless_leaf();
	NO_TAIL_CALL();
}

int main(void)
{
	READY();
	for (;;)
		caller();
}
