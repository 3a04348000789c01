/* The thread "busy" runs, "reader" is blocked in read(), and the main thread joins "busy". */
#include "workload.h"

#include <pthread.h>

static pthread_barrier_t named;

static void take_name(const char *name)
{
	CHECK(pthread_setname_np(pthread_self(), name) == 0);
	pthread_barrier_wait(&named);
}

static FRAME void *busy_main(void *unused)
{
	take_name("busy");
	SPIN();
	return unused;
}

static FRAME void *reader_main(void *unused)
{
	int ends[2];
	char byte;

	CHECK(pipe(ends) == 0);
	take_name("reader");
	CHECK(read(ends[0], &byte, 1) == 1);
	return unused;
}

int main(void)
{
	pthread_t busy, reader;

	pthread_barrier_init(&named, NULL, 3);
	CHECK(pthread_create(&busy, NULL, busy_main, NULL) == 0);
	CHECK(pthread_create(&reader, NULL, reader_main, NULL) == 0);
	pthread_barrier_wait(&named);
	READY();
	pthread_join(busy, NULL);
	return 0;
}
