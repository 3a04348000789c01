/*
 * The main thread falls asleep. On a line of input a second thread execs, and falls asleep in its
 * place: with the same PID, start time and count of switches, but another stack.
 */
#include "workload.h"

#include <pthread.h>
#include <sys/resource.h>

#define SWITCHES 200

static FRAME void sleep_at_the_same_count(void)
{
	struct rusage usage = {0};

	READY();
	while (getrusage(RUSAGE_THREAD, &usage) == 0 && usage.ru_nvcsw + usage.ru_nivcsw < SWITCHES)
		usleep(100);
	pause();
	NO_TAIL_CALL();
}

static FRAME void as_heir(void)
{
	sleep_at_the_same_count();
	NO_TAIL_CALL();
}

static void *exec_when_told(void *program)
{
	CHECK(getchar() == '\n' && execl(program, program, "heir", NULL) == 0);
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t thread;

	if (argc > 1)
		as_heir();
	CHECK(pthread_create(&thread, NULL, exec_when_told, argv[0]) == 0);
	sleep_at_the_same_count();
	return 0;
}
