/* Runs in a static function that directly follows an exported one. */
#include "workload.h"

FRAME void exported_neighbour(void)
{
	NO_TAIL_CALL();
}

static FRAME void hidden(void)
{
	/* The compiler places a function after those that it calls. */
	exported_neighbour();
	SPIN();
}

FRAME void exported_caller(void)
{
	hidden();
	NO_TAIL_CALL();
}

int main(void)
{
	READY();
	exported_caller();
	return 0;
}
