/* read_file PATH: runs in the kernel, reading the start of a file again and again. */
#include "workload.h"

#include <fcntl.h>

static FRAME void read_again(int fd)
{
	static char buffer[1 << 18];

	while (pread(fd, buffer, sizeof(buffer), 0) >= 0)
		continue;
}

int main(int argc, char **argv)
{
	CHECK(argc == 2);

	int fd = open(argv[1], O_RDONLY);

	CHECK(fd >= 0);
	READY();
	read_again(fd);
	return 1;
}
