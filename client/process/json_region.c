#include "client/process/json_region.h"

#include <jansson.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>

#define HUGE_PAGE_BYTES ((size_t)2 << 20)
#define REGION_BYTES (2 * HUGE_PAGE_BYTES)
#define MAX_BLOCK_BYTES 4096 /* larger ones are tables that will be outgrown, or rare */

/* Jansson's hooks take no context. */
static char *region;
static atomic_size_t used_bytes;

static void *region_allocate(size_t size)
{
	if (size > MAX_BLOCK_BYTES || used_bytes >= REGION_BYTES)
		return malloc(size);

	size_t rounded = (size + alignof(json_int_t) - 1) & -alignof(json_int_t);
	size_t start = atomic_fetch_add(&used_bytes, rounded);

	return start + rounded < REGION_BYTES ? region + start : malloc(size);
}

static void region_release(void *block)
{
	if ((uintptr_t)block - (uintptr_t)region >= REGION_BYTES)
		free(block);
}

void json_region_open(void)
{
	char *mapped = mmap(NULL, REGION_BYTES + HUGE_PAGE_BYTES, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (mapped == MAP_FAILED)
		return;
	region = mapped + -(uintptr_t)mapped % HUGE_PAGE_BYTES;
	madvise(region, REGION_BYTES, MADV_HUGEPAGE);
	json_set_alloc_funcs(region_allocate, region_release);
}
