/* big_stack deep|wide|untouched [thread|blocked]: stacks that do not fit a fixed-size copy. */
#include "workload.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

#define PAGE 4096

static bool blocks;

static FRAME void bottom(void)
{
	READY();
	if (blocks)
		pause();
	SPIN();
}

static FRAME void deep(int frames)
{
	if (frames > 1)
		deep(frames - 1);
	else
		bottom();
	NO_TAIL_CALL();
}

static FRAME void wide(int frames)
{
	char filler[PAGE];

	memset(filler, frames, sizeof(filler));
	if (frames > 1)
		wide(frames - 1);
	else
		bottom();
	__asm__ volatile("" : : "r"(filler) : "memory");
}

static FRAME void untouched(void)
{
	char buffer[24 * PAGE];
	void *middle = (void *)((uintptr_t)&buffer[sizeof(buffer) / 2] & -PAGE);
	unsigned char resident;

	CHECK(mincore(middle, PAGE, &resident) == 0 && !(resident & 1));
	bottom();
	__asm__ volatile("" : : "r"(buffer) : "memory");
}

static FRAME void *descend(void *shape)
{
	if (strcmp(shape, "deep") == 0)
		deep(700);
	else if (strcmp(shape, "wide") == 0)
		wide(30);
	else
		untouched();
	return NULL;
}

int main(int argc, char **argv)
{
	const char *mode = argc > 2 ? argv[2] : "";
	pthread_t thread;

	CHECK(argc > 1);
	blocks = strcmp(mode, "blocked") == 0;
	if (strcmp(mode, "thread") == 0) {
		CHECK(pthread_create(&thread, NULL, descend, argv[1]) == 0);
		pthread_join(thread, NULL);
	} else {
		descend(argv[1]);
	}
	return 0;
}
