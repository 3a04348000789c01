/*
 * A JIT without a map, so that a test can write one. It prints the address of its generated
 * function, and then takes a command from each line of its input:
 *
 *   a, b   call first_marker() or second_marker() through that function, for 40 ms of CPU time
 *   s      sleep below that function until the next line
 *
 * It prints "ready" when a call is done, or the sleep begins, and exits at the end of its input.
 */
#include "workload.h"

#include <string.h>
#include <sys/mman.h>
#include <time.h>

#define BURN_CLOCKS (CLOCKS_PER_SEC / 25)

static volatile unsigned long sink;

static inline __attribute__((always_inline)) void burn(unsigned long step)
{
	for (clock_t end = clock() + BURN_CLOCKS; clock() < end;)
		for (int i = 0; i < 100000; i++)
			sink += step;
}

FRAME static void first_marker(void)
{
	burn(1);
}

FRAME static void second_marker(void)
{
	burn(2);
}

FRAME static void sleep_marker(void)
{
	char line[2];

	READY();
	sink += read(STDIN_FILENO, line, sizeof(line));
}

int main(void)
{
	/* push %rbp; mov %rsp,%rbp; mov $1<<26,%ecx; 1: dec %ecx; jnz 1b; call *%rdi; pop %rbp; ret
	 */
	static const unsigned char code[] = {0x55, 0x48, 0x89, 0xe5, 0xb9, 0,	 0,    0,   4,
					     0xff, 0xc9, 0x75, 0xfc, 0xff, 0xd7, 0x5d, 0xc3};
	void *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	void (*generated)(void (*)(void)) = page;
	char line[2];

	CHECK(page != MAP_FAILED);
	memcpy(page, code, sizeof(code));
	dprintf(STDOUT_FILENO, "%lx\n", (unsigned long)page);
	while (read(STDIN_FILENO, line, sizeof(line)) == sizeof(line)) {
		generated(line[0] == 's'   ? sleep_marker
			  : line[0] == 'a' ? first_marker
					   : second_marker);
		READY();
	}
	return 0;
}
