/* "holder" works with two locks held. "waiter" wants the mutex and "spinner" the spinlock. */
#include "threading.h"

pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
pthread_spinlock_t spinlock;

static pthread_barrier_t taken;

static FRAME void *holder_main(void *unused)
{
	MUST(pthread_mutex_lock(&mutex));
	MUST(pthread_spin_lock(&spinlock));
	pthread_barrier_wait(&taken);
	SPIN();
	return unused;
}

static FRAME void *waiter_main(void *unused)
{
	MUST(pthread_mutex_lock(&mutex));
	return unused;
}

static FRAME void *spinner_main(void *unused)
{
	MUST(pthread_spin_lock(&spinlock));
	return unused;
}

static FRAME void *sleeper_main(void *unused)
{
	sleep(86400);
	return unused;
}

int main(void)
{
	MUST(pthread_spin_init(&spinlock, PTHREAD_PROCESS_PRIVATE));
	MUST(pthread_barrier_init(&taken, NULL, 2));
	thread_start("holder", holder_main, NULL);
	pthread_barrier_wait(&taken);
	thread_start("waiter", waiter_main, NULL);
	thread_start("spinner", spinner_main, NULL);
	thread_start("sleeper", sleeper_main, NULL);
	READY();
	SLEEP_FOR_EVER();
}
