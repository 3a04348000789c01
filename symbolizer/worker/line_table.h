/*
 * One unit's line-number information (DWARF 2 to 5, section 6.2).
 *
 * libdw merges all of a unit's sequences into one list, in which the lines of a function that the
 * linker discarded, left at address 0, mingle with those of live code. Here sequences stay apart.
 */
#pragma once

#include "symbolizer/cursor.h"

#include <glib.h>

struct line_table;

struct line_sections {
	struct cursor line;
	struct cursor line_str;
	struct cursor str;
};

/* How much of .debug_line the table at @offset takes, or 0. It reads only so many bytes. */
#define LINE_TABLE_LENGTH_BYTES 12
size_t line_table_size_at(struct cursor section, uint64_t offset);

/* Reads the header only. A corrupt table has no files and no lines. @comp_dir may be NULL. */
struct line_table *line_table_new(const struct line_sections *sections, uint64_t offset,
				  const char *comp_dir);
void line_table_free(struct line_table *table);
size_t line_table_bytes(const struct line_table *table);

/* These paths last as long as @table. */
const char *line_table_file(struct line_table *table, uint64_t index);
bool line_table_find(struct line_table *table, uint64_t elf_vaddr, const char **file,
		     uint32_t *line);

/* Linkers put discarded code at 0, at 1 where 0 would end a list, or at the very top. */
static inline bool dwarf_address_is_live(uint64_t elf_vaddr)
{
	return elf_vaddr > 1 && elf_vaddr < UINT64_MAX - 1;
}
