/* Moves its code onto an anonymous huge page, as MySQL and HHVM can, and runs there. */
#include "workload.h"

#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

/* The link aligns the text segment to this, and leaves the rest of that page free. */
#define HUGE_PAGE ((uintptr_t)2 << 20)

extern char etext[];

static void remap_text(void)
{
	char *text = (char *)((uintptr_t)etext & -HUGE_PAGE);
	char *area = mmap(NULL, 2 * HUGE_PAGE, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char *copy = (char *)(((uintptr_t)area + HUGE_PAGE - 1) & -HUGE_PAGE);

	CHECK(area != MAP_FAILED);
	madvise(copy, HUGE_PAGE, MADV_HUGEPAGE);
	memcpy(copy, text, etext - text);
	CHECK(mremap(copy, HUGE_PAGE, HUGE_PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, text) == text);
	/* Unlike mremap(), this tells perf that the range is now anonymous. */
	CHECK(mprotect(text, HUGE_PAGE, PROT_READ | PROT_EXEC) == 0);
}

static FRAME void inner(void)
{
	SPIN();
}

static FRAME void outer(void)
{
	inner();
	NO_TAIL_CALL();
}

int main(void)
{
	remap_text();
	READY();
	outer();
	return 0;
}
