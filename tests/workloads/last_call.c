/* Runs at a function's first byte, called by its caller's last instruction. */
#include "edges.h"
#include "workload.h"

int main(void)
{
	READY();
	ends_in_call();
	return 0;
}
