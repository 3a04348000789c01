/*
 * plt OFFSET: runs at that offset of a lazy PLT entry, by writing a jump to itself there. The entry
 * pushes a word before offset 11, which its unwind rule can only say with an expression.
 */
#include "workload.h"

#include <stdint.h>
#include <sys/mman.h>

#define PAGE 4096

static FRAME void call_through_plt(void)
{
	getppid();
	NO_TAIL_CALL();
}

int main(int argc, char **argv)
{
	uint8_t *entry;

	CHECK(argc == 2);
	__asm__("lea getppid@PLT(%%rip), %0" : "=r"(entry));
	CHECK(entry[0] == 0xff && entry[6] == 0x68 && entry[11] == 0xe9);
	CHECK(mprotect((void *)((uintptr_t)entry & -PAGE), PAGE,
		       PROT_READ | PROT_WRITE | PROT_EXEC) == 0);
	entry += strtol(argv[1], NULL, 10);
	entry[0] = 0xeb;
	entry[1] = 0xfe;
	READY();
	call_through_plt();
	return 0;
}
