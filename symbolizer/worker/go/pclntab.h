/*
 * The table that Go's runtime prints its own tracebacks from, and that stripping therefore leaves:
 * each function's name, lines, inlined calls and frame size. The formats are those of Go 1.16, 1.18
 * and 1.20 onwards, for 64-bit programs (runtime/symtab.go). Nothing here knows ELF.
 */
#pragma once

#include "symbolizer/cursor.h"
#include "symbolizer/symbolizer.h"

struct go_table;

struct go_segment {
	uint64_t elf_vaddr;
	struct cursor bytes;
	bool is_writable;
};

/* A program as it would be loaded. Its bytes outlive the table; the array need not. */
struct go_image {
	const struct go_segment *segments;
	size_t n_segments;
	struct cursor relocations; /* each an address, a type and an addend, of 64 bits */
	uint64_t table_vaddr;	   /* 0 has it searched for */
};

struct go_function {
	uint64_t low_vaddr;
	uint64_t high_vaddr; /* where the next one starts */
	const char *name;
	bool writes_sp; /* assembly that sets the stack pointer; never so before Go 1.17 */

	uint32_t sp_offset, file_offset, line_offset, inline_offset; /* of its series */
	uint32_t first_file;
	uint64_t inline_tree_vaddr;
};

/* A value for each instruction of a function, as runs. */
struct go_series {
	uint64_t low_vaddr;
	uint64_t high_vaddr;
	int32_t value;

	struct cursor rest;
	uint64_t end_vaddr;
	uint8_t quantum;
	bool started;
};

/* NULL if there is no table, or it is damaged or of an unknown version. */
struct go_table *go_table_new(const struct go_image *image);
void go_table_free(struct go_table *table);

/* Functions are in address order. False for one that is damaged, or was not compiled by Go. */
uint32_t go_table_count(const struct go_table *table);
bool go_table_function(const struct go_table *table, uint32_t index, struct go_function *function);
bool go_table_find(const struct go_table *table, uint64_t elf_vaddr, struct go_function *function);

/* Fills @frames, innermost first, and returns how many: 0 if the code there is not @function's. */
size_t go_function_frames(const struct go_table *table, const struct go_function *function,
			  uint64_t elf_vaddr, struct symbol_frame *frames, size_t max_frames);

/* Adds to the set @names, which frees them, the functions that are inlined into @function. */
void go_function_list_inlined(const struct go_table *table, const struct go_function *function,
			      GHashTable *names);

bool go_function_is_assembly(const struct go_table *table, const struct go_function *function);

/* The bytes between the stack pointer and the return address. Call go_series_next() first. */
struct go_series go_function_frame_sizes(const struct go_table *table,
					 const struct go_function *function);
bool go_series_next(struct go_series *series);
