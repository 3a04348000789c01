/*
 * Threads that will never run again. "first" has lock_a, "second" lock_b and "third" lock_c.
 *
 *   two, three  each wants the next one's lock; "bystander" wants lock_a, and is in no cycle
 *   self        "first" wants its own lock
 *   rwlock      "first" wants a rwlock that "second" has for writing, and "second" wants lock_a
 *   join        "first" joins "second", which wants lock_a
 *   timed       as two, but "first" will give up tomorrow
 *   chain       as three, but "third" only sleeps, so there is no cycle
 *   abandoned   "first" has ended without unlocking, and "bystander" wants lock_a
 */
#include "threading.h"

#include <stdbool.h>
#include <string.h>

pthread_mutex_t lock_a = PTHREAD_MUTEX_INITIALIZER;
pthread_mutex_t lock_b = PTHREAD_MUTEX_INITIALIZER;
pthread_mutex_t lock_c = PTHREAD_MUTEX_INITIALIZER;
pthread_rwlock_t index_lock = PTHREAD_RWLOCK_INITIALIZER;

static const char *mode;
static pthread_barrier_t all_hold_one;
static pthread_t second;

static bool mode_is(const char *name)
{
	return strcmp(mode, name) == 0;
}

static FRAME void *first_main(void *unused)
{
	struct timespec limit = tomorrow();

	MUST(pthread_mutex_lock(&lock_a));
	pthread_barrier_wait(&all_hold_one);
	if (mode_is("rwlock"))
		MUST(pthread_rwlock_rdlock(&index_lock));
	else if (mode_is("join"))
		MUST(pthread_join(second, NULL));
	else if (mode_is("timed"))
		MUST(pthread_mutex_timedlock(&lock_b, &limit));
	else if (!mode_is("abandoned"))
		MUST(pthread_mutex_lock(mode_is("self") ? &lock_a : &lock_b));
	return unused;
}

static FRAME void *second_main(void *unused)
{
	MUST(pthread_mutex_lock(&lock_b));
	MUST(pthread_rwlock_wrlock(&index_lock));
	pthread_barrier_wait(&all_hold_one);
	if (mode_is("self") || mode_is("abandoned"))
		SLEEP_FOR_EVER();
	MUST(pthread_mutex_lock(mode_is("three") || mode_is("chain") ? &lock_c : &lock_a));
	return unused;
}

static FRAME void *third_main(void *unused)
{
	MUST(pthread_mutex_lock(&lock_c));
	pthread_barrier_wait(&all_hold_one);
	if (!mode_is("three"))
		SLEEP_FOR_EVER();
	MUST(pthread_mutex_lock(&lock_a));
	return unused;
}

static FRAME void *bystander_main(void *unused)
{
	MUST(pthread_mutex_lock(&lock_a));
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t first;

	CHECK(argc == 2);
	mode = argv[1];
	MUST(pthread_barrier_init(&all_hold_one, NULL, 4));
	first = thread_start("first", first_main, NULL);
	second = thread_start("second", second_main, NULL);
	thread_start("third", third_main, NULL);
	pthread_barrier_wait(&all_hold_one);
	if (mode_is("abandoned"))
		MUST(pthread_join(first, NULL));
	thread_start("bystander", bystander_main, NULL);
	READY();
	SLEEP_FOR_EVER();
}
