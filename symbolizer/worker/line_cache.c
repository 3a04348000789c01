#include "symbolizer/worker/line_cache.h"

#include "symbolizer/worker/stowage.h"

#include <dwarf.h>

#define DIRS_BLOCK_BYTES 4096
/* They outlive libdw's blocks. Made one by one among those, each would hold on to a page. */
#define UNITS_IN_A_BLOCK 256

struct line_cache {
	struct line_sections sections;
	GHashTable *by_offset;
	GPtrArray *blocks; /* of struct unit_lines */
	GStringChunk *dirs;
	size_t bytes;
	struct stowage *stowage; /* of the section; may be NULL */
};

struct unit_lines {
	struct line_cache *cache;
	uint64_t offset;
	const char *comp_dir;	  /* may be NULL */
	struct line_table *table; /* NULL until it is read */
};

struct line_cache *line_cache_new(const struct line_sections *sections)
{
	struct line_cache cache = {*sections, g_hash_table_new(NULL, NULL),
				   g_ptr_array_new_with_free_func(g_free),
				   g_string_chunk_new(DIRS_BLOCK_BYTES)};

	return g_memdup2(&cache, sizeof(cache));
}

void line_cache_free(struct line_cache *cache)
{
	if (!cache)
		return;
	line_cache_drop_tables(cache);
	stowage_free(cache->stowage);
	g_hash_table_unref(cache->by_offset);
	g_ptr_array_unref(cache->blocks);
	g_string_chunk_free(cache->dirs);
	g_free(cache);
}

static struct unit_lines *line_cache_next_slot(struct line_cache *cache)
{
	guint position = g_hash_table_size(cache->by_offset) % UNITS_IN_A_BLOCK;

	if (position == 0)
		g_ptr_array_add(cache->blocks, g_new(struct unit_lines, UNITS_IN_A_BLOCK));
	return (struct unit_lines *)cache->blocks->pdata[cache->blocks->len - 1] + position;
}

struct unit_lines *line_cache_locate(struct line_cache *cache, Dwarf_Die *unit_die)
{
	Dwarf_Attribute attribute;
	Dwarf_Word offset;

	if (dwarf_formudata(dwarf_attr(unit_die, DW_AT_stmt_list, &attribute), &offset) != 0)
		return NULL;

	struct unit_lines *lines = g_hash_table_lookup(cache->by_offset, GSIZE_TO_POINTER(offset));

	if (lines)
		return lines;

	const char *dir = dwarf_formstring(dwarf_attr(unit_die, DW_AT_comp_dir, &attribute));

	lines = line_cache_next_slot(cache);
	*lines = (struct unit_lines){cache, offset,
				     dir ? g_string_chunk_insert_const(cache->dirs, dir) : NULL};
	g_hash_table_insert(cache->by_offset, GSIZE_TO_POINTER(offset), lines);
	return lines;
}

size_t line_cache_bytes(const struct line_cache *cache)
{
	return cache ? cache->bytes : 0;
}

void line_cache_drop_tables(struct line_cache *cache)
{
	GHashTableIter iter;
	void *lines;

	if (!cache)
		return;
	g_hash_table_iter_init(&iter, cache->by_offset);
	while (g_hash_table_iter_next(&iter, NULL, &lines))
		g_clear_pointer(&((struct unit_lines *)lines)->table, line_table_free);
	cache->bytes = 0;
	if (cache->stowage)
		stowage_empty(cache->stowage);
}

void line_cache_stow(struct line_cache *cache)
{
	cache->stowage = cache->stowage ?: stowage_new(cache->sections.line);
}

static bool line_cache_restore(struct line_cache *cache, uint64_t offset)
{
	return !cache->stowage ||
	       (stowage_restore(cache->stowage, offset, LINE_TABLE_LENGTH_BYTES) &&
		stowage_restore(cache->stowage, offset,
				line_table_size_at(cache->sections.line, offset)));
}

static struct line_table *unit_lines_read(struct unit_lines *lines)
{
	static const struct line_sections none;
	struct line_cache *cache = lines->cache;

	if (!lines->table) {
		lines->table = line_table_new(
			line_cache_restore(cache, lines->offset) ? &cache->sections : &none,
			lines->offset, lines->comp_dir);
		cache->bytes += line_table_bytes(lines->table);
	}
	return lines->table;
}

const char *unit_lines_file(struct unit_lines *lines, uint64_t index)
{
	return lines ? line_table_file(unit_lines_read(lines), index) : NULL;
}

bool unit_lines_find(struct unit_lines *lines, uint64_t elf_vaddr, const char **file,
		     uint32_t *line)
{
	if (!lines)
		return false;

	struct line_table *table = unit_lines_read(lines);
	size_t bytes_before = line_table_bytes(table);
	bool is_found = line_table_find(table, elf_vaddr, file, line);

	lines->cache->bytes += line_table_bytes(table) - bytes_before;
	return is_found;
}
