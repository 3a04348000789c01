/*
 * For each number on its input, calls step_one(), step_two() and getppid() that many times. After a
 * negative one, its main thread exits and another takes over.
 */
#include "workload.h"

#include <pthread.h>
#include <sys/syscall.h>

FRAME int step_one(int value)
{
	return 3 * value + 1;
}

FRAME int step_two(int value)
{
	return value / 2;
}

FRAME void never_returns(void)
{
	for (;;)
		pause();
}

static void *serve(void *predecessor)
{
	static pthread_t self;
	char line[32];

	if (predecessor)
		CHECK(pthread_join(*(pthread_t *)predecessor, NULL) == 0);
	READY();
	while (fgets(line, sizeof(line), stdin)) {
		int left = (int)strtol(line, NULL, 10);
		pthread_t successor;

		if (left < 0) {
			self = pthread_self();
			CHECK(pthread_create(&successor, NULL, serve, &self) == 0);
			syscall(SYS_exit, 0); /* pthread_exit() would need libgcc_s */
		}
		for (; left > 0; left--)
			step_two(step_one(getppid()));
		READY();
	}
	return NULL;
}

int main(void)
{
	serve(NULL);
	return 0;
}
