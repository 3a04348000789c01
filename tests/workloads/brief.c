/* brief MS [PROGRAM...]: runs for that long, then exits or becomes another program. */
#include "clock.h"

static FRAME void brief_work(unsigned long ms)
{
	BURN_CPU_MS(ms);
}

int main(int argc, char **argv)
{
	CHECK(argc > 1);
	brief_work(strtoul(argv[1], NULL, 10));
	if (argc > 2)
		CHECK(execv(argv[2], argv + 2) == 0);
	return 0;
}
