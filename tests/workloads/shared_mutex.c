/* shared_mutex FILE: the first process to map the empty file takes a mutex in it. Others wait. */
#include "threading.h"

#include <fcntl.h>
#include <sys/mman.h>

static FRAME void take_first(pthread_mutex_t *mutex)
{
	pthread_mutexattr_t attributes;

	MUST(pthread_mutexattr_init(&attributes));
	MUST(pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED));
	MUST(pthread_mutex_init(mutex, &attributes));
	MUST(pthread_mutex_lock(mutex));
	READY();
	SLEEP_FOR_EVER();
}

static FRAME void queue_behind(pthread_mutex_t *mutex)
{
	READY();
	MUST(pthread_mutex_lock(mutex));
}

int main(int argc, char **argv)
{
	pthread_mutex_t *mutex;
	off_t size;
	int fd;

	CHECK(argc == 2 && (fd = open(argv[1], O_RDWR)) >= 0);
	size = lseek(fd, 0, SEEK_END);
	CHECK(ftruncate(fd, sizeof(pthread_mutex_t)) == 0);
	mutex = mmap(NULL, sizeof(pthread_mutex_t), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	CHECK(mutex != MAP_FAILED);
	if (size == 0)
		take_first(mutex);
	else
		queue_behind(mutex);
	return 0;
}
