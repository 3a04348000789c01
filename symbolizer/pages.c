#include "symbolizer/pages.h"

#include <glib.h>
#include <link.h>
#include <malloc.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

void pages_release(const void *start, size_t size)
{
	uintptr_t page_bytes = sysconf(_SC_PAGESIZE);
	uintptr_t low = ((uintptr_t)start + page_bytes - 1) / page_bytes * page_bytes;
	uintptr_t high = ((uintptr_t)start + size) / page_bytes * page_bytes;

	if (low < high)
		madvise((void *)low, high - low, MADV_DONTNEED);
}

void pages_release_spare(void *block, size_t used_bytes)
{
	if (block)
		pages_release((char *)block + used_bytes, malloc_usable_size(block) - used_bytes);
}

static int object_release(struct dl_phdr_info *object, size_t size G_GNUC_UNUSED, void *data)
{
	enum loaded_pages which = *(enum loaded_pages *)data;

	for (size_t i = 0; i < object->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
		bool is_linkers = segment->p_offset == 0 && segment->p_flags == PF_R;

		if (segment->p_type == PT_LOAD && !(segment->p_flags & PF_W) &&
		    (is_linkers || which == LOADED_PAGES_READ_ONLY))
			pages_release((void *)(object->dlpi_addr + segment->p_vaddr),
				      segment->p_filesz);
	}
	return 0;
}

void pages_release_loaded(enum loaded_pages which)
{
	dl_iterate_phdr(object_release, &which);
}
