#include "symbolizer/worker/variable_table.h"

/* Of aliases, the one with the fewest leading underscores comes last, where a search ends. */
static int compare_variables(const void *left, const void *right)
{
	const struct elf_symbol *a = left, *b = right;

	if (a->elf_vaddr != b->elf_vaddr)
		return a->elf_vaddr < b->elf_vaddr ? -1 : 1;
	return (int)strspn(b->name, "_") - (int)strspn(a->name, "_");
}

GArray *variable_table_new(const struct elf_file *binary, const struct elf_file *debug)
{
	GArray *table = g_array_new(false, false, sizeof(struct elf_symbol));

	elf_symbols_read_variables(binary, table);
	if (debug)
		elf_symbols_read_variables(debug, table);
	g_array_sort(table, compare_variables);
	return table;
}

const struct elf_symbol *variable_table_find(const GArray *table, uint64_t elf_vaddr)
{
	const struct elf_symbol *variables = (const struct elf_symbol *)table->data;
	size_t low = 0, high = table->len;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (variables[middle].elf_vaddr <= elf_vaddr)
			low = middle + 1;
		else
			high = middle;
	}
	if (!low || elf_vaddr - variables[low - 1].elf_vaddr >= variables[low - 1].size)
		return NULL;
	return &variables[low - 1];
}
