/* Sleeps in state D, as the parent of a vfork() does until its child execs. This one never does. */
#include "threading.h"

#include <sched.h>
#include <signal.h>

static int child_main(void *unused)
{
	(void)unused;
	READY();
	SLEEP_FOR_EVER();
}

static FRAME void launch(void)
{
	static char stack[1 << 16] __attribute__((aligned(16)));

	CHECK(clone(child_main, stack + sizeof(stack), CLONE_VFORK | SIGCHLD, NULL) > 0);
}

int main(void)
{
	launch();
	return 0;
}
