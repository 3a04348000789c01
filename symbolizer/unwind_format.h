/*
 * An unwind table as the worker writes it and the library keeps it: the header, then its five
 * arrays in the order of their counts.
 *
 * A row starts where the rule changes, and lasts until the next row. It takes four bytes, because
 * it holds only the low bits of its address: pages[n] is the first row of the nth 4 KiB of code.
 */
#pragma once

#include "symbolizer/cursor.h"
#include "symbolizer/unwind_table.h"

enum {
	UNWIND_PAGE_BITS = 12,
	UNWIND_MAX_PAGES = 1 << 20,
	UNWIND_MAX_ROWS = 1 << 23,
	UNWIND_MAX_RULES = 1 << 16,
	UNWIND_MAX_EXPRESSION_BYTES = 1 << 20,

	/* A row is: offset in the page, this flag, the rule's index. Rule 0 stands for none. */
	UNWIND_ROW_STARTS_FUNCTION = 1 << 19,
	UNWIND_ROW_RULE_MASK = UNWIND_ROW_STARTS_FUNCTION - 1,
	UNWIND_ROW_OFFSET_SHIFT = 32 - UNWIND_PAGE_BITS,
};

struct unwind_header {
	uint64_t base_vaddr;
	uint32_t n_pages; /* of which the last only marks the end of the rows */
	uint32_t n_rows;
	uint32_t n_rules;
	uint32_t n_saves;
	uint64_t n_expression_bytes; /* each expression is a length byte and DWARF operations */
};

enum unwind_rule_flags {
	UNWIND_RULE_SIGNAL_FRAME = 1 << 0,
	UNWIND_RULE_OUTERMOST = 1 << 1,
	UNWIND_RULE_FRAME_POINTER = 1 << 2,
};

/* The flags also hold an enum unwind_go. */
enum {
	UNWIND_RULE_GO_SHIFT = 12,
	UNWIND_RULE_GO_MASK = 7,
};

/* Values of cfa_reg besides the registers. */
enum {
	UNWIND_CFA_EXPRESSION = UNWIND_N_REGS,
	UNWIND_CFA_UNSUPPORTED,
};

struct unwind_rule {
	uint16_t flags;
	uint8_t cfa_reg;
	uint8_t n_saves;
	int32_t cfa_operand; /* added to cfa_reg; or the offset of an expression */
	uint32_t first_save;
};

enum unwind_save_kind {
	UNWIND_SAVE_DEFAULT, /* what the ABI says; never stored */
	UNWIND_SAVE_UNDEFINED,
	UNWIND_SAVE_AT_OFFSET,
	UNWIND_SAVE_IS_OFFSET,
	UNWIND_SAVE_IN_REGISTER,
	UNWIND_SAVE_AT_EXPRESSION,
	UNWIND_SAVE_IS_EXPRESSION,
};

/* Where the caller's value of one register is. */
struct unwind_save {
	uint16_t reg;
	uint16_t kind;
	int32_t operand; /* an offset from the CFA, a register, or the offset of an expression */
};

/* Copies a table out of @cursor. NULL unless every index in it is in range. */
struct unwind_table *unwind_table_decode(struct cursor *cursor);
