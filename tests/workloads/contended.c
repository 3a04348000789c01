/*
 * Workers that fight over locks and all make progress.
 *
 *   short   four share one mutex, held for well under a millisecond in update_ledger()
 *   nested  eight take two of four mutexes, always in ascending order
 *   turns   eight take one of four mutexes at a time, so that who waits for whom keeps reversing
 */
#include "threading.h"

#include <string.h>

#define N_ACCOUNTS 4

pthread_mutex_t ledger_lock = PTHREAD_MUTEX_INITIALIZER;
pthread_mutex_t account_locks[N_ACCOUNTS];

static FRAME void update_ledger(void)
{
	BURN(200000);
}

static FRAME void prepare_entry(void)
{
	BURN(50000);
}

static FRAME void *short_main(void *unused)
{
	for (;;) {
		prepare_entry();
		MUST(pthread_mutex_lock(&ledger_lock));
		update_ledger();
		MUST(pthread_mutex_unlock(&ledger_lock));
	}
	return unused;
}

static FRAME void *nested_main(void *unused)
{
	for (unsigned int seed = gettid();;) {
		int low = rand_r(&seed) % (N_ACCOUNTS - 1);
		int high = low + 1 + rand_r(&seed) % (N_ACCOUNTS - 1 - low);

		MUST(pthread_mutex_lock(&account_locks[low]));
		BURN(2000);
		MUST(pthread_mutex_lock(&account_locks[high]));
		BURN(2000);
		MUST(pthread_mutex_unlock(&account_locks[low]));
		MUST(pthread_mutex_unlock(&account_locks[high]));
	}
	return unused;
}

static FRAME void *turns_main(void *unused)
{
	for (unsigned int seed = gettid();;) {
		pthread_mutex_t *lock = &account_locks[rand_r(&seed) % N_ACCOUNTS];

		MUST(pthread_mutex_lock(lock));
		usleep(100);
		MUST(pthread_mutex_unlock(lock));
	}
	return unused;
}

static void start_workers(int count, void *(*routine)(void *))
{
	while (count--)
		thread_start("worker", routine, NULL);
}

int main(int argc, char **argv)
{
	CHECK(argc == 2);
	if (strcmp(argv[1], "short") == 0)
		start_workers(4, short_main);
	else
		start_workers(8, strcmp(argv[1], "nested") == 0 ? nested_main : turns_main);
	READY();
	SLEEP_FOR_EVER();
}
