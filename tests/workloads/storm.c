/* storm N PROGRAM...: as fast as it can, N children that exec PROGRAM and N that only exit. */
#include "workload.h"

#include <sys/wait.h>

#define AT_ONCE 8

static void start_child(char **argv)
{
	pid_t child = fork();

	CHECK(child >= 0);
	if (child > 0)
		return;
	if (argv)
		CHECK(execv(argv[0], argv) == 0);
	_exit(0);
}

static void reap_child(void)
{
	int status;

	CHECK(wait(&status) > 0 && status == 0);
}

int main(int argc, char **argv)
{
	CHECK(argc > 2);

	long total = 2 * strtol(argv[1], NULL, 10);

	for (long i = 0; i < total + AT_ONCE; i++) {
		if (i >= AT_ONCE)
			reap_child();
		if (i < total)
			start_child(i % 2 ? argv + 2 : NULL);
	}
	return 0;
}
