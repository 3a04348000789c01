/*
 * Which function an address lies in, by symbols, PLT stubs and frame descriptions. A symbol names
 * only the bytes that are certain to be its own, so a stripped function has a start and no name.
 */
#pragma once

#include "symbolizer/symbolizer.h"
#include "symbolizer/worker/elf_file.h"

struct function_table;

struct function {
	uint64_t elf_vaddr; /* its start; the address that was asked for if that is unknown */
	const char *symbol; /* as the file spells it; or NULL */
	bool is_plt_stub;   /* that leads to @symbol */
};

/* @debug, which may be NULL, lends its symbols to a stripped @binary. Both outlive the table. */
struct function_table *function_table_new(const struct elf_file *binary,
					  const struct elf_file *debug);
void function_table_free(struct function_table *table);

enum symbol_source function_table_source(const struct function_table *table);
size_t function_table_bytes(const struct function_table *table);

struct function function_table_find(struct function_table *table, uint64_t elf_vaddr);

/* The public name behind a reserved one, as malloc is behind __libc_malloc; else @symbol. */
const char *function_table_public_name(const struct function_table *table, const char *symbol);
