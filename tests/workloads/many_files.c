/* many_files COUNT: maps that many different files as code, and sleeps. */
#include "workload.h"

#include <sys/mman.h>

int main(int argc, char **argv)
{
	CHECK(argc == 2);
	for (long left = strtol(argv[1], NULL, 10); left > 0; left--) {
		int fd = memfd_create("code", 0);

		CHECK(fd >= 0 && ftruncate(fd, 4096) == 0);
		CHECK(mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0) != MAP_FAILED);
		close(fd);
	}
	READY();
	pause();
	return 0;
}
