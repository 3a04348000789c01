/* The DWARF expressions of call-frame information (DWARF 5, sections 2.5.1 and 6.4.2). */
#pragma once

#include "symbolizer/cursor.h"
#include "symbolizer/unwind_table.h"

/*
 * @initial, unless NULL, is pushed first. Branches are not supported, so the time taken is bounded
 * by the length of @code.
 */
enum unwind_step unwind_expression_evaluate(struct cursor code, const struct unwind_regs *regs,
					    const struct unwind_memory *memory,
					    const uint64_t *initial, uint64_t *result);
