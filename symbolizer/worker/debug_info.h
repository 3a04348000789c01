/*
 * Inlined calls, files and lines from DWARF. A compilation unit is read when an address first falls
 * in it, and kept in a compact form, so that libdw's far larger state can go between batches.
 */
#pragma once

#include "symbolizer/protocol.h"
#include "symbolizer/worker/function_table.h"

struct debug_info;

struct debug_info_options {
	struct elf_file *file;
	struct elf_file *supplement; /* from dwz; may be NULL */
	const struct function_table *functions;
	size_t max_inflated_bytes;
	size_t max_cached_bytes;
};

/* NULL when the DWARF is corrupt, too large, or describes no code. It borrows what it is given. */
struct debug_info *debug_info_new(const struct debug_info_options *options);
void debug_info_free(struct debug_info *info);

/* Fills @frames, innermost first, and returns how many. The strings last until the next call. */
size_t debug_info_find(struct debug_info *info, uint64_t elf_vaddr,
		       struct symbol_frame frames[WIRE_MAX_FRAMES]);

/* Adds to the set @names, which frees them, the inlined functions found by @deadline_us. */
void debug_info_list_inlined(struct debug_info *info, gint64 deadline_us, GHashTable *names);

/* Ends a batch. Past @max_cached_bytes, the units read are dropped too, unless digested. */
void debug_info_rest(struct debug_info *info, size_t max_cached_bytes);

/*
 * For a compressed file of moderate size, such as libc's: reads every unit, and gives back the
 * inflated DIEs and lines, which are several times larger. That also spares each later batch
 * libdw's listing of the units. Returns whether there was anything to do.
 */
bool debug_info_digest(struct debug_info *info);

size_t debug_info_bytes(const struct debug_info *info);
