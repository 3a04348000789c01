/* thread_exec PROGRAM...: a second thread execs, and so takes over the main thread's ID. */
#include "workload.h"

#include <pthread.h>

static void *exec_main(void *argv)
{
	CHECK(execv(*(char **)argv, argv) == 0);
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t thread;

	CHECK(argc > 1 && pthread_create(&thread, NULL, exec_main, argv + 1) == 0);
	return pthread_join(thread, NULL);
}
