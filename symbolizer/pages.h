/* Gives resident memory back to the kernel, and keeps the addresses. */
#pragma once

#include <stddef.h>

enum loaded_pages {
	LOADED_PAGES_OF_LINKER, /* symbols and relocations */
	LOADED_PAGES_READ_ONLY, /* code and constants too */
};

/* The whole pages in that range. A file's come back when read; any others then read as zeros. */
void pages_release(const void *start, size_t size);

/* Those of a block from malloc() that lie past its first @used_bytes. @block may be NULL. */
void pages_release_spare(void *block, size_t used_bytes);

/* Those of the program and its libraries. Starting up touches most of them for the last time. */
void pages_release_loaded(enum loaded_pages which);
