#include "symbolizer/kernel_symbols.h"

#include "symbolizer/kernel_programs.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* kallsyms gives no sizes: a function is taken to reach the next symbol, within these bounds. */
enum {
	MAX_FUNCTION_BYTES = (1 << 18) - 1,
	MAX_LAST_FUNCTION_BYTES = 16 << 10, /* when no symbol of the same module follows */
	MAX_MODULES = 1 << 14,
	NO_NAME = 0,
	IMAGE = 0,
};

struct entry {
	uint64_t addr;
	uint32_t name; /* offset in the table's names; NO_NAME only ends the function before it */
	uint32_t size : 18;
	uint32_t module : 14;
};

struct table {
	GArray *entries; /* by address */
	GByteArray *names;
	GPtrArray *modules;
};

/* The image never changes, so it is kept apart from the code that comes and goes. */
struct kernel_symbols {
	char *path;
	struct table image;
	struct table loaded;
	bool is_stale;
	bool is_hidden;
};

struct line {
	uint64_t addr;
	char type;
	char *name;
	const char *module; /* NULL in the image */
};

static void table_init(struct table *table)
{
	table->entries = g_array_new(false, false, sizeof(struct entry));
	table->names = g_byte_array_append(g_byte_array_new(), (const guint8 *)"", 1);
	table->modules = g_ptr_array_new_with_free_func(g_free);
	g_ptr_array_add(table->modules, g_strdup("kernel"));
}

static void table_clear(struct table *table)
{
	g_array_unref(table->entries);
	g_byte_array_unref(table->names);
	g_ptr_array_unref(table->modules);
}

static struct entry *table_entry(const struct table *table, guint index)
{
	return &g_array_index(table->entries, struct entry, index);
}

static const char *entry_name(const struct table *table, const struct entry *entry)
{
	return (const char *)table->names->data + entry->name;
}

/* "ffffffffc0201000 t name\t[module]\n" */
static bool parse_line(char *text, struct line *line)
{
	char *rest;

	line->addr = strtoull(text, &rest, 16);
	if (rest == text || rest[0] != ' ' || !rest[1] || rest[2] != ' ')
		return false;
	line->type = rest[1];
	line->name = rest + 3;
	line->module = NULL;
	rest = line->name + strcspn(line->name, "\t\n");
	if (rest[0] == '\t' && rest[1] == '[') {
		rest[2 + strcspn(rest + 2, "]")] = '\0';
		line->module = g_str_has_prefix(rest + 2, "__builtin__") ? "kernel" : rest + 2;
	}
	*rest = '\0';
	return true;
}

/* Padding before a function, and the linker's marks around groups of them, are not functions. */
static bool is_function(const struct line *line)
{
	static const char *const prefixes[] = {"__start_", "__stop_", "__end_"};
	static const char *const suffixes[] = {"text_start", "text_end", "_thunk_start",
					       "_thunk_end"};
	static const char *const marks[] = {"_text",	  "_stext",	"_etext",
					    "_sinittext", "_einittext", NULL};

	if (!strchr("tTwW", line->type))
		return false;
	if (line->name[0] != '_')
		return true;
	if (g_str_has_prefix(line->name, "__pfx_") || g_str_has_prefix(line->name, "__cfi_"))
		return false;
	/* The linker's are global; __start_renaming() and its like are static functions. */
	for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++)
		if (g_str_has_prefix(line->name, prefixes[i]) && line->type == 'T')
			return false;
	for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++)
		if (g_str_has_suffix(line->name, suffixes[i]))
			return false;
	return !g_strv_contains(marks, line->name);
}

static guint table_module(struct table *table, const char *name)
{
	GPtrArray *modules = table->modules;

	/* A module's symbols are listed together, so the search ends at once. */
	for (guint i = modules->len; i-- > 0;)
		if (strcmp(modules->pdata[i], name) == 0)
			return i;
	if (modules->len == MAX_MODULES)
		return IMAGE;
	g_ptr_array_add(modules, g_strdup(name));
	return modules->len - 1;
}

static void table_add(struct table *table, const struct line *line)
{
	struct entry entry = {
		.addr = line->addr,
		.module = line->module ? table_module(table, line->module) : IMAGE,
	};

	if (is_function(line)) {
		/* In C a dot can only start a compiler's suffix: .cold, .isra.0, .llvm.123. */
		size_t length = strcspn(line->name, ".");

		if (length == 0)
			return;
		line->name[length] = '\0';
		entry.name = table->names->len;
		g_byte_array_append(table->names, (const guint8 *)line->name, length + 1);
	}
	g_array_append_val(table->entries, entry);
}

/* Lower is better. A system call without arguments has an alias for each ABI. */
static size_t alias_rank(const char *name)
{
	if (!*name)
		return SIZE_MAX;
	if (g_str_has_prefix(name, "__x64_sys_"))
		return 0;
	return strspn(name, "_") * 1024 + strlen(name);
}

static int compare_entries(const void *left, const void *right, void *table)
{
	const struct entry *a = left;
	const struct entry *b = right;

	if (a->addr != b->addr)
		return a->addr < b->addr ? -1 : 1;

	size_t rank_a = alias_rank(entry_name(table, a));
	size_t rank_b = alias_rank(entry_name(table, b));

	return (rank_a > rank_b) - (rank_a < rank_b);
}

/* Leaves one entry for each function, under its best name, in memory of just that size. */
static void table_finish(struct table *table)
{
	guint n_entries = table->entries->len;
	guint n_kept = 0;

	g_array_sort_with_data(table->entries, compare_entries, table);
	for (guint i = 0, next; i < n_entries; i = next) {
		struct entry entry = *table_entry(table, i);
		uint64_t gap = UINT64_MAX;
		uint64_t limit = MAX_LAST_FUNCTION_BYTES;

		for (next = i + 1;
		     next < n_entries && table_entry(table, next)->addr == entry.addr;)
			next++;
		if (next < n_entries) {
			gap = table_entry(table, next)->addr - entry.addr;
			if (table_entry(table, next)->module == entry.module &&
			    gap <= MAX_FUNCTION_BYTES)
				limit = gap;
		}
		entry.size = MIN(gap, limit);
		if (entry.name != NO_NAME)
			*table_entry(table, n_kept++) = entry;
	}

	GArray *kept = g_array_sized_new(false, false, sizeof(struct entry), n_kept);

	g_array_append_vals(kept, table->entries->data, n_kept);
	g_array_unref(table->entries);
	table->entries = kept;
}

static struct entry *table_last_at_or_before(const struct table *table, uint64_t addr)
{
	guint low = 0;
	guint high = table->entries->len;

	while (low < high) {
		guint middle = low + (high - low) / 2;

		if (table_entry(table, middle)->addr <= addr)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? table_entry(table, low - 1) : NULL;
}

static bool table_find(const struct table *table, uint64_t addr, struct kernel_symbol *symbol)
{
	const struct entry *entry = table_last_at_or_before(table, addr);

	if (!entry || addr - entry->addr >= entry->size)
		return false;
	symbol->name = entry_name(table, entry);
	symbol->module = table->modules->pdata[entry->module];
	symbol->start_addr = entry->addr;
	return true;
}

static bool table_spans(const struct table *table, uint64_t addr)
{
	guint n_entries = table->entries->len;

	return n_entries && addr >= table_entry(table, 0)->addr &&
	       addr <= table_entry(table, n_entries - 1)->addr;
}

static void set_size(uint64_t start_addr, uint32_t size, void *table)
{
	struct entry *entry = table_last_at_or_before(table, start_addr);

	if (entry && entry->addr == start_addr)
		entry->size = MIN(size, MAX_FUNCTION_BYTES);
}

static void read_kallsyms(struct kernel_symbols *symbols)
{
	bool needs_image = symbols->image.entries->len == 0;
	FILE *file = fopen(symbols->path, "re");
	g_autofree char *text = NULL;
	size_t capacity = 0;
	size_t n_lines = 0;
	size_t n_visible = 0;
	struct line line;

	symbols->is_stale = false;
	table_clear(&symbols->loaded);
	table_init(&symbols->loaded);
	if (!file)
		return;
	while (getline(&text, &capacity, file) > 0) {
		n_lines++;
		if (!parse_line(text, &line) || !line.addr)
			continue;
		n_visible++;
		if (line.module)
			table_add(&symbols->loaded, &line);
		else if (needs_image && strchr("tTwW", line.type))
			table_add(&symbols->image, &line);
	}
	fclose(file);
	symbols->is_hidden = n_lines && !n_visible;
	table_finish(&symbols->loaded);
	if (symbols->loaded.entries->len)
		kernel_programs_foreach(set_size, &symbols->loaded);
	if (needs_image)
		table_finish(&symbols->image);
}

struct kernel_symbols *kernel_symbols_new(const char *proc_root)
{
	struct kernel_symbols *symbols = g_new0(struct kernel_symbols, 1);

	symbols->path = g_build_filename(proc_root, "kallsyms", NULL);
	symbols->is_stale = true;
	table_init(&symbols->image);
	table_init(&symbols->loaded);
	return symbols;
}

void kernel_symbols_free(struct kernel_symbols *symbols)
{
	if (!symbols)
		return;
	table_clear(&symbols->image);
	table_clear(&symbols->loaded);
	g_free(symbols->path);
	g_free(symbols);
}

void kernel_symbols_invalidate(struct kernel_symbols *symbols)
{
	symbols->is_stale = true;
}

bool kernel_symbols_find(struct kernel_symbols *symbols, uint64_t runtime_addr,
			 struct kernel_symbol *symbol)
{
	if (symbols->is_stale && !table_spans(&symbols->image, runtime_addr))
		read_kallsyms(symbols);
	return table_find(&symbols->image, runtime_addr, symbol) ||
	       table_find(&symbols->loaded, runtime_addr, symbol);
}

bool kernel_symbols_hidden(const struct kernel_symbols *symbols)
{
	return symbols->is_hidden;
}
