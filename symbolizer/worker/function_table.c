#include "symbolizer/worker/function_table.h"

#include "symbolizer/worker/arch.h"
#include "symbolizer/worker/cfi_section.h"
#include "symbolizer/worker/elf_symbols.h"
#include "symbolizer/worker/function_name.h"
#include "symbolizer/worker/range_index.h"

/* What vouches for the end of a symbol's range. */
enum extent {
	EXTENT_STATED,
	EXTENT_NEXT_SYMBOL, /* in a table that lists every function */
	EXTENT_NOTHING,
};

enum {
	/* The value of a range is the index of its name, above these bits. */
	EXTENT_BITS = 2,
	EXTENT_MASK = (1 << EXTENT_BITS) - 1,
};

struct function_table {
	const struct elf_file *binary;
	enum symbol_source source;
	GPtrArray *names;
	GArray *symbols;
	GArray *stubs;
	GHashTable *public_names;
	struct cfi_section eh_frame;
	GArray *described; /* the functions of @eh_frame; NULL until one is needed */
};

static void add_name(struct function_table *table, GArray *index, struct range range,
		     const char *name)
{
	range_index_add(index, range.low, range.high,
			table->names->len << EXTENT_BITS | range.value);
	g_ptr_array_add(table->names, (void *)name);
}

static const char *range_name(const struct function_table *table, const struct range *range)
{
	return table->names->pdata[range->value >> EXTENT_BITS];
}

/* Lower is better: strchr over its weak alias index, read over __read, open over open64. */
static uint64_t alias_rank(const struct elf_symbol *symbol)
{
	uint64_t rank = !symbol->is_typed;

	rank = rank << 1 | g_str_has_prefix(symbol->name, "__GI_");
	rank = rank << 2 | MIN(strspn(symbol->name, "_"), 3);
	rank = rank << 1 | (symbol->binding == STB_LOCAL);
	rank = rank << 1 | symbol->is_obsolete;
	rank = rank << 1 | (symbol->binding == STB_WEAK);
	return rank << 32 | (uint32_t)strcspn(symbol->name, "@");
}

static int compare_symbols(const void *left, const void *right)
{
	const struct elf_symbol *a = left;
	const struct elf_symbol *b = right;

	if (a->elf_vaddr != b->elf_vaddr)
		return a->elf_vaddr < b->elf_vaddr ? -1 : 1;

	uint64_t rank_a = alias_rank(a);
	uint64_t rank_b = alias_rank(b);

	return rank_a == rank_b ? strcmp(a->name, b->name) : rank_a < rank_b ? -1 : 1;
}

/* @aliases share an address, the best first. */
static void add_function(struct function_table *table, const struct elf_symbol *aliases,
			 size_t n_aliases, uint64_t next_vaddr)
{
	struct range range = {.low = aliases->elf_vaddr, .value = EXTENT_NOTHING};
	uint64_t size = 0;

	for (const struct elf_symbol *alias = aliases; alias < aliases + n_aliases; alias++) {
		size = MAX(size, alias->size);
		if (alias->is_typed && alias->is_complete)
			range.value = EXTENT_NEXT_SYMBOL;
		if (alias > aliases && alias->name[0] == '_' &&
		    !function_name_is_mangled(alias->name) &&
		    !g_str_has_prefix(alias->name, "__GI_"))
			g_hash_table_insert(table->public_names, (void *)alias->name,
					    (void *)aliases->name);
	}
	if (size)
		range.value = EXTENT_STATED;
	range.high = size ? range.low + size : MIN(next_vaddr, aliases->end_vaddr);
	add_name(table, table->symbols, range, aliases->name);
}

static void add_functions(struct function_table *table, GArray *found)
{
	g_array_sort(found, compare_symbols);

	const struct elf_symbol *symbols = (const struct elf_symbol *)found->data;

	for (guint i = 0, next = 0; i < found->len; i = next) {
		while (next < found->len && symbols[next].elf_vaddr == symbols[i].elf_vaddr)
			next++;
		add_function(table, &symbols[i], next - i,
			     next < found->len ? symbols[next].elf_vaddr : UINT64_MAX);
	}
	range_index_seal(table->symbols);
}

static const char *name_starting_at(const struct function_table *table, uint64_t elf_vaddr)
{
	const struct range *range = range_index_floor(table->symbols, elf_vaddr);

	return range && range->low == elf_vaddr ? range_name(table, range) : NULL;
}

static void add_plt_stubs(struct function_table *table)
{
	g_autoptr(GArray) found = arch_find_plt_stubs(table->binary);
	g_autoptr(GHashTable) by_address = g_hash_table_new(g_int64_hash, g_int64_equal);
	g_autofree struct got_slot *slots = g_new0(struct got_slot, found->len);
	struct plt_stub *stubs = (struct plt_stub *)found->data;

	for (guint i = 0; i < found->len; i++)
		g_hash_table_insert(by_address, &stubs[i].slot_vaddr, &slots[i]);
	if (found->len)
		elf_symbols_read_slots(table->binary, by_address);
	for (guint i = 0; i < found->len; i++) {
		const struct got_slot *slot = g_hash_table_lookup(by_address, &stubs[i].slot_vaddr);
		struct range range = {.low = stubs[i].low_vaddr, .high = stubs[i].high_vaddr};

		add_name(table, table->stubs, range,
			 slot->name ?: name_starting_at(table, slot->resolver_vaddr));
	}
	range_index_seal(table->stubs);
}

static const GArray *described_functions(struct function_table *table)
{
	if (!table->described)
		table->described = cfi_section_index(&table->eh_frame);
	return table->described;
}

/*
 * The vDSO is stripped, and its entry points may be bare jumps to the functions that do the work.
 * One of those takes its entry point's name if nothing else leads to it.
 */
static void add_vdso_bodies(struct function_table *table)
{
	const struct elf_section *text = elf_file_section(table->binary, ".text");
	g_autoptr(GArray) bodies = range_index_new();

	for (guint i = 0; text && i < table->symbols->len; i++) {
		const struct range *entry = &g_array_index(table->symbols, struct range, i);
		uint64_t target =
			arch_bare_jump_target(table->binary, entry->low, entry->high - entry->low);
		const struct range *body = range_index_find(described_functions(table), target);

		if (body && body->low == target && !range_index_find(table->symbols, target) &&
		    arch_count_branches_to(table->binary, text, target) == 1)
			range_index_add(bodies, body->low, body->high, entry->value);
	}
	g_array_append_vals(table->symbols, bodies->data, bodies->len);
	range_index_seal(table->symbols);
}

static bool is_vdso(const struct elf_file *file)
{
	struct cursor strings = elf_file_at(file, elf_file_dynamic(file, DT_STRTAB));
	struct cursor soname = cursor_at(strings, elf_file_dynamic(file, DT_SONAME));

	return arch_is_native(file) && strcmp(cursor_string(&soname), "linux-vdso.so.1") == 0;
}

struct function_table *function_table_new(const struct elf_file *binary,
					  const struct elf_file *debug)
{
	struct function_table *table = g_new0(struct function_table, 1);
	g_autoptr(GArray) found = g_array_new(false, false, sizeof(struct elf_symbol));

	table->binary = binary;
	table->names = g_ptr_array_new();
	table->symbols = range_index_new();
	table->stubs = range_index_new();
	table->public_names = g_hash_table_new(g_str_hash, g_str_equal);
	table->eh_frame = cfi_section_eh_frame(binary);
	if (elf_symbols_read_exports(binary, found))
		table->source = SYMBOL_SOURCE_EXPORTS;
	if (elf_symbols_read_full(binary, found) || (debug && elf_symbols_read_full(debug, found)))
		table->source = SYMBOL_SOURCE_SYMTAB;
	add_functions(table, found);
	add_plt_stubs(table);
	if (is_vdso(binary))
		add_vdso_bodies(table);
	return table;
}

void function_table_free(struct function_table *table)
{
	if (!table)
		return;
	g_ptr_array_unref(table->names);
	g_array_unref(table->symbols);
	g_array_unref(table->stubs);
	g_hash_table_unref(table->public_names);
	g_clear_pointer(&table->described, g_array_unref);
	g_free(table);
}

enum symbol_source function_table_source(const struct function_table *table)
{
	return table->source;
}

size_t function_table_bytes(const struct function_table *table)
{
	size_t n_ranges = table->names->len + (table->described ? table->described->len : 0);

	return n_ranges * sizeof(struct range) + table->names->len * sizeof(char *);
}

/* Whether a symbol without a size, as assembly has them, reaches @elf_vaddr. */
static bool label_covers(struct function_table *table, const struct range *label,
			 uint64_t elf_vaddr)
{
	const struct range *last = range_index_floor(described_functions(table), elf_vaddr);

	if (last && last->low >= label->low)
		return last->low == label->low && elf_vaddr < last->high;
	return (label->value & EXTENT_MASK) == EXTENT_NEXT_SYMBOL;
}

static const struct range *find_symbol(struct function_table *table, uint64_t elf_vaddr)
{
	const struct range *innermost = range_index_find(table->symbols, elf_vaddr);

	for (const struct range *range = innermost; range;
	     range = range_index_next(table->symbols, range, elf_vaddr))
		if ((range->value & EXTENT_MASK) == EXTENT_STATED)
			return range;
	return innermost && label_covers(table, innermost, elf_vaddr) ? innermost : NULL;
}

/* A signal trampoline is described from the byte before it, for those who subtract one. */
static bool is_before_trampoline(const struct function_table *table, const struct range *described,
				 uint64_t elf_vaddr)
{
	struct cfi_function function;

	return described->low == elf_vaddr &&
	       cfi_section_read(&table->eh_frame, described->value, &function) &&
	       function.is_signal_frame;
}

struct function function_table_find(struct function_table *table, uint64_t elf_vaddr)
{
	const struct range *range = range_index_find(table->stubs, elf_vaddr);

	if (range)
		return (struct function){range->low, range_name(table, range), .is_plt_stub = true};
	range = find_symbol(table, elf_vaddr);
	if (range)
		return (struct function){range->low, range_name(table, range)};
	range = range_index_find(described_functions(table), elf_vaddr);
	if (!range)
		return (struct function){elf_vaddr};
	if (is_before_trampoline(table, range, elf_vaddr))
		return (struct function){elf_vaddr, name_starting_at(table, elf_vaddr + 1)};
	return (struct function){range->low};
}

const char *function_table_public_name(const struct function_table *table, const char *symbol)
{
	return g_hash_table_lookup(table->public_names, symbol) ?: symbol;
}
