/* Unwind rules for Go's functions, from their frame sizes and what the runtime's assembly does. */
#pragma once

#include "symbolizer/worker/go/go_file.h"
#include "symbolizer/worker/table_builder.h"

void go_rules_add(const struct elf_file *file, const struct go_table *table,
		  const struct go_function *function, struct table_builder *builder);
