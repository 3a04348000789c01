/* Blocks above a stack page that belongs to a userfaultfd which nobody answers. */
#include "workload.h"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <stdint.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#define PAGE 4096

static FRAME void hold_page(int fd)
{
	char buffer[4 * PAGE];
	uintptr_t page = (uintptr_t)&buffer[sizeof(buffer) / 2] & -PAGE;
	struct uffdio_register range = {.range = {.start = page, .len = PAGE},
					.mode = UFFDIO_REGISTER_MODE_MISSING};

	/* Touch both ends first: the stack cannot grow past the page once it is split there. */
	((volatile char *)buffer)[0] = 0;
	CHECK(madvise((void *)page, PAGE, MADV_DONTNEED) == 0);
	CHECK(ioctl(fd, UFFDIO_REGISTER, &range) == 0);
	READY();
	/* It keeps moving, so that every sweep wants its stack again. */
	for (;;)
		usleep(20000);
}

int main(void)
{
	struct uffdio_api api = {.api = UFFD_API};
	int fd = syscall(SYS_userfaultfd, O_CLOEXEC);

	if (fd < 0)
		return puts("unsupported") < 0;
	CHECK(ioctl(fd, UFFDIO_API, &api) == 0);
	hold_page(fd);
	return 0;
}
