/*
 * Runs call-frame instructions (DWARF 5, section 6.4.2). libdw answers for one address at a time,
 * starting over for each; a whole table wants every row in one pass.
 */
#pragma once

#include "symbolizer/worker/cfi_section.h"
#include "symbolizer/worker/table_builder.h"

/* Adds the rows of @function. From an instruction that makes no sense on, it has no rule. */
void cfi_program_run(const struct cfi_section *section, const struct cfi_function *function,
		     struct table_builder *builder);
