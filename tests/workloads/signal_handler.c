/*
 * signal_handler [alternate [blocked]]: stays in the handler of a signal taken at a function's
 * first byte.
 */
#include "edges.h"
#include "workload.h"

#include <signal.h>
#include <stdbool.h>

static volatile bool blocks;

static FRAME void inner(void)
{
	while (blocks)
		pause();
	SPIN();
}

static FRAME void on_signal(int number)
{
	(void)number;
	READY();
	inner();
	NO_TAIL_CALL();
}

static FRAME void provoke(void)
{
	faults_at_entry();
	NO_TAIL_CALL();
}

int main(int argc, char **argv)
{
	struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_ONSTACK};
	static char memory[1 << 16];
	stack_t alternate = {.ss_sp = memory, .ss_size = sizeof(memory)};

	(void)argv;
	blocks = argc > 2;
	if (argc > 1)
		CHECK(sigaltstack(&alternate, NULL) == 0);
	CHECK(sigaction(SIGILL, &action, NULL) == 0);
	provoke();
	return 0;
}
