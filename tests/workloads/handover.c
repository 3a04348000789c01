/*
 * The main thread has a mutex and "heir" queues for it. On the first cue "waiter" queues too. On
 * the second the main thread unlocks, which wakes only the head of the queue: the holder changes
 * and "waiter" sleeps on.
 */
#include "threading.h"

pthread_mutex_t baton = PTHREAD_MUTEX_INITIALIZER;

static FRAME void *heir_main(void *unused)
{
	MUST(pthread_mutex_lock(&baton));
	READY();
	SLEEP_FOR_EVER();
	return unused;
}

static FRAME void *waiter_main(void *unused)
{
	MUST(pthread_mutex_lock(&baton));
	return unused;
}

int main(void)
{
	MUST(pthread_mutex_lock(&baton));
	thread_start("heir", heir_main, NULL);
	READY();
	AWAIT_CUE();
	thread_start("waiter", waiter_main, NULL);
	READY();
	AWAIT_CUE();
	MUST(pthread_mutex_unlock(&baton));
	SLEEP_FOR_EVER();
}
