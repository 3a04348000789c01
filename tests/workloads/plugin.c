/* A library. It is built twice, with the same layout and another name for PLUGIN_WORK. */
#include "plugin.h"
#include "clock.h"

static FRAME void PLUGIN_WORK(unsigned long ms)
{
	BURN_CPU_MS(ms);
}

void plugin_run(unsigned long ms)
{
	PLUGIN_WORK(ms);
	NO_TAIL_CALL();
}
