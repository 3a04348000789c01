/* The main thread exits, which empties /proc/PID/maps, and another thread runs on. */
#include "workload.h"

#include <pthread.h>

static pthread_t leader;

static FRAME void *survivor_main(void *unused)
{
	CHECK(pthread_join(leader, NULL) == 0);
	READY();
	SPIN();
	return unused;
}

int main(void)
{
	pthread_t survivor;

	leader = pthread_self();
	CHECK(pthread_create(&survivor, NULL, survivor_main, NULL) == 0);
	pthread_exit(NULL);
}
