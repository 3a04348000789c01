/* Collects unwind rows in address order, shares their rules, and writes the table out. */
#pragma once

#include "symbolizer/unwind_format.h"

struct table_builder;

/* A rule in full. Operands that name an expression come from table_builder_add_expression(). */
struct frame_rule {
	uint8_t cfa_reg;
	bool is_signal_frame;
	int32_t cfa_operand;
	enum unwind_go go;
	struct unwind_save saves[UNWIND_N_REGS]; /* by register; their @reg is not read */
};

struct table_builder *table_builder_new(void);
void table_builder_free(struct table_builder *builder);

/* -1 when the expression is too long, or there are too many. */
int32_t table_builder_add_expression(struct table_builder *builder, struct cursor code);

/*
 * Makes @rule, or none if it is NULL, apply from @elf_vaddr on. A row that lies before the last, or
 * beyond the format's limits, is left out.
 */
void table_builder_add_row(struct table_builder *builder, uint64_t elf_vaddr,
			   const struct frame_rule *rule, bool starts_function);

void table_builder_write(struct table_builder *builder, GByteArray *payload);
