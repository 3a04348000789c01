/* Runs on a makecontext() stack. */
#include "workload.h"

#include <ucontext.h>

#define STACK_BYTES (1 << 16)

static FRAME void inner(void)
{
	SPIN();
}

static FRAME void coroutine_main(void)
{
	READY();
	inner();
	NO_TAIL_CALL();
}

int main(void)
{
	ucontext_t scheduler, coroutine;

	CHECK(getcontext(&coroutine) == 0);
	coroutine.uc_stack = (stack_t){.ss_sp = malloc(STACK_BYTES), .ss_size = STACK_BYTES};
	coroutine.uc_link = &scheduler;
	makecontext(&coroutine, coroutine_main, 0);
	return swapcontext(&scheduler, &coroutine);
}
