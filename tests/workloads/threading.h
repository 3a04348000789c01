/* For workloads whose threads a test tells apart by name. */
#pragma once

#include "workload.h"

#include <errno.h>
#include <pthread.h>
#include <time.h>

/* The pthread functions return their error. */
#define MUST(call) CHECK((errno = (call)) == 0)

#define SLEEP_FOR_EVER() \
	for (;;)         \
	pause()

/* Until the test writes a byte. */
#define AWAIT_CUE()                                       \
	do {                                              \
		char cue_;                                \
		CHECK(read(STDIN_FILENO, &cue_, 1) == 1); \
	} while (0)

static inline pthread_t thread_start(const char *name, void *(*routine)(void *), void *argument)
{
	pthread_t thread;

	MUST(pthread_create(&thread, NULL, routine, argument));
	MUST(pthread_setname_np(thread, name));
	return thread;
}

static inline struct timespec tomorrow(void)
{
	struct timespec deadline = {.tv_sec = time(NULL) + 86400, .tv_nsec = 0};

	return deadline;
}
