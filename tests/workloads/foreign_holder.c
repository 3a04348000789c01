/* foreign_holder ID: an event loop of that user and group, held up each second by root's process.
 */
#include "threading.h"

#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>

static FRAME void hold_in_secret(pthread_mutex_t *lock)
{
	CHECK(prctl(PR_SET_NAME, "secret-holder") == 0);
	for (pid_t parent = getppid(); getppid() == parent;) {
		CHECK(usleep(700 * 1000) == 0);
		MUST(pthread_mutex_lock(lock));
		CHECK(usleep(400 * 1000) == 0);
		MUST(pthread_mutex_unlock(lock));
	}
	_exit(0);
}

int main(int argc, char **argv)
{
	pthread_mutex_t *lock = mmap(NULL, sizeof(*lock), PROT_READ | PROT_WRITE,
				     MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pthread_mutexattr_t shared;
	struct epoll_event event;

	CHECK(argc == 2 && lock != MAP_FAILED);
	MUST(pthread_mutexattr_init(&shared));
	MUST(pthread_mutexattr_setpshared(&shared, PTHREAD_PROCESS_SHARED));
	MUST(pthread_mutex_init(lock, &shared));
	if (fork() == 0)
		hold_in_secret(lock);

	int id = atoi(argv[1]), epoll_fd = epoll_create1(0);

	CHECK(setgid(id) == 0 && setuid(id) == 0 && prctl(PR_SET_DUMPABLE, 1) == 0);
	READY();
	for (;;) {
		epoll_wait(epoll_fd, &event, 1, 10);
		MUST(pthread_mutex_lock(lock));
		MUST(pthread_mutex_unlock(lock));
	}
}
