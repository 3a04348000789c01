/*
 * Waits whose system call misleads. Three "customer" threads queue on the program's own lock, which
 * is built on a pipe. Three "follower" threads have no work, and wait for it by locking a mutex.
 */
#include "threading.h"

pthread_mutex_t leader_lock = PTHREAD_MUTEX_INITIALIZER;

static int tokens[2];

static FRAME void turnstile_enter(void)
{
	char token;

	CHECK(read(tokens[0], &token, 1) == 1);
}

static FRAME void await_work(void)
{
	MUST(pthread_mutex_lock(&leader_lock));
}

static FRAME void *customer_main(void *unused)
{
	turnstile_enter();
	return unused;
}

static FRAME void *follower_main(void *unused)
{
	await_work();
	return unused;
}

int main(void)
{
	CHECK(pipe(tokens) == 0);
	MUST(pthread_mutex_lock(&leader_lock));
	for (int i = 0; i < 3; i++) {
		thread_start("customer", customer_main, NULL);
		thread_start("follower", follower_main, NULL);
	}
	READY();
	SLEEP_FOR_EVER();
}
