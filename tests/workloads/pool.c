/* pool N: an idle pool of N "worker" threads, and a main thread that wakes on every cue. */
#include "threading.h"

pthread_mutex_t queue_lock = PTHREAD_MUTEX_INITIALIZER;
pthread_cond_t queue_filled = PTHREAD_COND_INITIALIZER;

static FRAME void take_job(void)
{
	MUST(pthread_mutex_lock(&queue_lock));
	for (;;)
		MUST(pthread_cond_wait(&queue_filled, &queue_lock));
}

static FRAME void *worker_main(void *unused)
{
	take_job();
	return unused;
}

int main(int argc, char **argv)
{
	CHECK(argc == 2);
	for (int left = atoi(argv[1]); left > 0; left--)
		thread_start("worker", worker_main, NULL);
	for (;;) {
		READY();
		AWAIT_CUE();
	}
}
