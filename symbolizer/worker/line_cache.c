#include "symbolizer/worker/line_cache.h"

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

	const struct elf_file *thinned; /* NULL while the section stays */
	bool is_emptied;
	size_t copied_bytes;
};

struct unit_lines {
	struct line_cache *cache;
	uint64_t offset;
	const char *comp_dir;	  /* may be NULL */
	struct line_table *table; /* NULL until it is read */
	GBytes *encoding;	  /* of @table; may be NULL */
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
	GHashTableIter iter;
	void *lines;

	if (!cache)
		return;
	line_cache_drop_tables(cache);
	g_hash_table_iter_init(&iter, cache->by_offset);
	while (g_hash_table_iter_next(&iter, NULL, &lines))
		g_bytes_unref(((struct unit_lines *)lines)->encoding);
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

static const struct elf_section *line_section_of(const struct elf_file *file)
{
	return elf_file_section(file, ".debug_line");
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
	if (cache->thinned && !cache->is_emptied) {
		elf_section_empty(line_section_of(cache->thinned));
		cache->is_emptied = true;
	}
}

void line_cache_thin(struct line_cache *cache, const struct elf_file *file)
{
	const struct elf_section *section = line_section_of(file);

	if (section && section->inflated.next)
		cache->thinned = file;
	line_cache_drop_tables(cache);
}

static GBytes *line_cache_copy_encoding(struct line_cache *cache, uint64_t offset)
{
	if (cache->is_emptied && !elf_file_refill(cache->thinned, line_section_of(cache->thinned)))
		return g_bytes_new(NULL, 0);
	cache->is_emptied = false;

	struct cursor encoding = line_table_encoding(cache->sections.line, offset);

	cache->copied_bytes += encoding.left;
	/* With so many units in use, little is saved, and the section would be refilled often. */
	if (cache->copied_bytes > cache->sections.line.left / 2)
		cache->thinned = NULL;
	return g_bytes_new(encoding.next, encoding.left);
}

static struct line_table *unit_lines_read(struct unit_lines *lines)
{
	struct line_cache *cache = lines->cache;

	if (lines->table)
		return lines->table;
	if (cache->thinned && !lines->encoding)
		lines->encoding = line_cache_copy_encoding(cache, lines->offset);

	struct line_sections sections = cache->sections;

	if (lines->encoding)
		sections.line = cursor_over(g_bytes_get_data(lines->encoding, NULL),
					    g_bytes_get_size(lines->encoding));
	lines->table =
		line_table_new(&sections, lines->encoding ? 0 : lines->offset, lines->comp_dir);
	cache->bytes += line_table_bytes(lines->table);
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
