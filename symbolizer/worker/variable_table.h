/* The variables of a file by address, for naming locks. */
#pragma once

#include "symbolizer/worker/elf_symbols.h"

/* An array of struct elf_symbol. @debug may be NULL. */
GArray *variable_table_new(const struct elf_file *binary, const struct elf_file *debug);

/* The one that holds @elf_vaddr, or NULL. */
const struct elf_symbol *variable_table_find(const GArray *table, uint64_t elf_vaddr);
