/*
 * The line tables of one file. Only libdw can say where a unit's is, so that is noted for good; the
 * table itself is read when it is asked for, and may be dropped again.
 */
#pragma once

#include "symbolizer/worker/line_table.h"

#include <elfutils/libdw.h>

struct line_cache;
struct unit_lines;

struct line_cache *line_cache_new(const struct line_sections *sections);
void line_cache_free(struct line_cache *cache);

/* NULL if the unit has no table. It lasts as long as @cache. */
struct unit_lines *line_cache_locate(struct line_cache *cache, Dwarf_Die *unit_die);

/* Of the tables that have been read. Dropping them ends the life of every path given out. */
size_t line_cache_bytes(const struct line_cache *cache);
void line_cache_drop_tables(struct line_cache *cache);

/* For a .debug_line that was inflated: from now on its pages go when the tables are dropped. */
void line_cache_stow(struct line_cache *cache);

/* As line_table_file() and line_table_find(). @lines may be NULL. */
const char *unit_lines_file(struct unit_lines *lines, uint64_t index);
bool unit_lines_find(struct unit_lines *lines, uint64_t elf_vaddr, const char **file,
		     uint32_t *line);
