/*
 * dead_file_system DIRECTORY: sleeps below a stack page that is mapped from a FUSE file system
 * whose server has stopped answering. Whoever reads that page waits until this process ends.
 */
#include "workload.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fuse.h>
#include <pthread.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/uio.h>

#define PAGE 4096

static void answer(int fuse, uint64_t request, const void *body, size_t size)
{
	struct fuse_out_header header = {sizeof(header) + size, body ? 0 : -ENOSYS, request};
	struct iovec parts[] = {{&header, sizeof(header)}, {(void *)body, size}};

	CHECK(writev(fuse, parts, 2) > 0);
}

/* Answers until a file is opened. A request that was read and left unanswered could not be killed.
 */
static void *serve(void *device)
{
	static uint64_t request[8192];
	const struct fuse_in_header *header = (void *)request;
	struct fuse_init_out init = {.major = FUSE_KERNEL_VERSION, .minor = 31, .max_write = PAGE};
	struct fuse_entry_out entry = {
		.nodeid = 2,
		.entry_valid = 3600,
		.attr_valid = 3600,
		.attr = {.ino = 2, .size = PAGE, .mode = S_IFREG | 0444, .nlink = 1},
	};
	/* Without a flush, which nobody would answer, this process can still exit. */
	struct fuse_open_out opened = {.open_flags = FOPEN_NOFLUSH};
	int fuse = *(int *)device;

	do {
		CHECK(read(fuse, request, sizeof(request)) > 0);
		if (header->opcode == FUSE_INIT)
			answer(fuse, header->unique, &init, sizeof(init));
		else if (header->opcode == FUSE_LOOKUP)
			answer(fuse, header->unique, &entry, sizeof(entry));
		else if (header->opcode != FUSE_OPEN)
			answer(fuse, header->unique, NULL, 0);
	} while (header->opcode != FUSE_OPEN);
	answer(fuse, header->unique, &opened, sizeof(opened));
	return NULL;
}

static FRAME void hold_page(int fd)
{
	char buffer[4 * PAGE];
	void *page = (void *)((uintptr_t)&buffer[sizeof(buffer) / 2] & -PAGE);

	/* The stack has to have its room first: it cannot grow past the page once it is split
	 * there. */
	((volatile char *)buffer)[0] = 0;
	CHECK(mmap(page, PAGE, PROT_READ, MAP_PRIVATE | MAP_FIXED, fd, 0) == page);
	READY();
	for (;;)
		usleep(20000);
}

int main(int argc, char **argv)
{
	int fuse = open("/dev/fuse", O_RDWR);
	char options[100];
	pthread_t server;

	CHECK(argc == 2);
	snprintf(options, sizeof(options), "fd=%d,rootmode=40000,user_id=0,group_id=0", fuse);
	if (fuse < 0 || mount("dead", argv[1], "fuse", 0, options) < 0)
		return puts("unsupported") < 0;
	CHECK(pthread_create(&server, NULL, serve, &fuse) == 0 && chdir(argv[1]) == 0);

	int fd = open("file", O_RDONLY);

	CHECK(fd >= 0 && umount2(argv[1], MNT_DETACH) == 0);
	hold_page(fd);
	return 0;
}
