/*
 * One thread asleep on each kind of primitive. The thread "holder" has every lock that can be had.
 * After "ready" it prints the addresses of heap_mutex and plain_mutex.
 */
#include "threading.h"

#include <linux/futex.h>
#include <semaphore.h>
#include <sys/syscall.h>

pthread_mutex_t plain_mutex = PTHREAD_MUTEX_INITIALIZER;
pthread_mutex_t timed_mutex = PTHREAD_MUTEX_INITIALIZER;
pthread_mutex_t recursive_mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
pthread_mutex_t checked_mutex = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
pthread_mutex_t adaptive_mutex = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
pthread_mutex_t robust_mutex, inheriting_mutex, shared_mutex, *heap_mutex;
pthread_mutex_t table[3];
pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
pthread_cond_t timed_condition = PTHREAD_COND_INITIALIZER;
pthread_rwlock_t write_locked = PTHREAD_RWLOCK_INITIALIZER;
pthread_rwlock_t read_locked = PTHREAD_RWLOCK_INITIALIZER;
pthread_barrier_t barrier;
sem_t semaphore;

/* Its bytes are those of a contended mutex, owner and all, but it is only ever used as a futex. */
pthread_mutex_t lookalike;

static sem_t all_taken;

static FRAME void hold_everything(void)
{
	pthread_mutex_t *mutexes[] = {
		&plain_mutex,	&timed_mutex,	 &recursive_mutex, &recursive_mutex,
		&checked_mutex, &adaptive_mutex, &robust_mutex,	   &inheriting_mutex,
		&shared_mutex,	heap_mutex,	 &table[1],
	};

	for (size_t i = 0; i < sizeof(mutexes) / sizeof(pthread_mutex_t *); i++)
		MUST(pthread_mutex_lock(mutexes[i]));
	MUST(pthread_rwlock_wrlock(&write_locked));
	MUST(pthread_rwlock_rdlock(&read_locked));
	lookalike.__data.__lock = 2;
	lookalike.__data.__owner = gettid();
	lookalike.__data.__nusers = 1;
	sem_post(&all_taken);
	SLEEP_FOR_EVER();
}

static FRAME void *holder_main(void *unused)
{
	hold_everything();
	return unused;
}

/* Defines a thread's routine. None of these calls returns. */
#define WAITER(name, call)                                       \
	static FRAME void *name(void *object)                    \
	{                                                        \
		struct timespec limit = tomorrow();              \
		pthread_mutex_t own = PTHREAD_MUTEX_INITIALIZER; \
                                                                 \
		(void)limit;                                     \
		MUST(pthread_mutex_lock(&own));                  \
		(void)(call);                                    \
		abort();                                         \
	}

WAITER(lock_mutex, pthread_mutex_lock(object))
WAITER(lock_mutex_timed, pthread_mutex_timedlock(object, &limit))
WAITER(await_condition, pthread_cond_wait(object, &own))
WAITER(await_condition_timed, pthread_cond_timedwait(object, &own, &limit))
WAITER(lock_to_read, pthread_rwlock_rdlock(object))
WAITER(lock_to_write, pthread_rwlock_wrlock(object))
WAITER(lock_to_write_timed, pthread_rwlock_timedwrlock(object, &limit))
WAITER(await_semaphore, sem_wait(object))
WAITER(await_semaphore_timed, sem_timedwait(object, &limit))
WAITER(await_barrier, pthread_barrier_wait(object))
WAITER(join_thread, pthread_join(*(pthread_t *)object, NULL))
WAITER(await_futex, syscall(SYS_futex, object, FUTEX_WAIT_PRIVATE, 2, NULL))

static void mutex_init(pthread_mutex_t *mutex, int (*set)(pthread_mutexattr_t *, int), int value)
{
	pthread_mutexattr_t attributes;

	MUST(pthread_mutexattr_init(&attributes));
	MUST(set(&attributes, value));
	MUST(pthread_mutex_init(mutex, &attributes));
}

static void start_waiters(pthread_t *holder)
{
	thread_start("plain", lock_mutex, &plain_mutex);
	thread_start("timed", lock_mutex_timed, &timed_mutex);
	thread_start("recursive", lock_mutex, &recursive_mutex);
	thread_start("checked", lock_mutex, &checked_mutex);
	thread_start("adaptive", lock_mutex, &adaptive_mutex);
	thread_start("robust", lock_mutex, &robust_mutex);
	thread_start("inheriting", lock_mutex, &inheriting_mutex);
	thread_start("shared", lock_mutex, &shared_mutex);
	thread_start("heap", lock_mutex, heap_mutex);
	thread_start("member", lock_mutex, &table[1]);
	thread_start("condition", await_condition, &condition);
	thread_start("timed-condition", await_condition_timed, &timed_condition);
	thread_start("reader", lock_to_read, &write_locked);
	thread_start("writer", lock_to_write, &write_locked);
	thread_start("timed-writer", lock_to_write_timed, &write_locked);
	thread_start("after-readers", lock_to_write, &read_locked);
	thread_start("semaphore", await_semaphore, &semaphore);
	thread_start("timed-semaphore", await_semaphore_timed, &semaphore);
	thread_start("barrier", await_barrier, &barrier);
	thread_start("join", join_thread, holder);
	thread_start("lookalike", await_futex, &lookalike);
}

int main(void)
{
	static pthread_t holder;

	CHECK(heap_mutex = calloc(1, sizeof(pthread_mutex_t)));
	mutex_init(&robust_mutex, pthread_mutexattr_setrobust, PTHREAD_MUTEX_ROBUST);
	mutex_init(&inheriting_mutex, pthread_mutexattr_setprotocol, PTHREAD_PRIO_INHERIT);
	mutex_init(&shared_mutex, pthread_mutexattr_setpshared, PTHREAD_PROCESS_SHARED);
	MUST(pthread_barrier_init(&barrier, NULL, 2));
	CHECK(sem_init(&semaphore, 0, 0) == 0 && sem_init(&all_taken, 0, 0) == 0);

	holder = thread_start("holder", holder_main, NULL);
	CHECK(sem_wait(&all_taken) == 0);
	start_waiters(&holder);
	READY();
	dprintf(STDOUT_FILENO, "%p %p\n", (void *)heap_mutex, (void *)&plain_mutex);
	SLEEP_FOR_EVER();
}
