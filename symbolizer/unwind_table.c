#include "symbolizer/unwind_expression.h"
#include "symbolizer/unwind_format.h"

struct unwind_table {
	struct unwind_header header;
	size_t size;
	const uint32_t *pages;
	const uint32_t *rows;
	const struct unwind_rule *rules;
	const struct unwind_save *saves;
	const uint8_t *expressions;
	uint32_t storage[];
};

static bool rows_are_valid(const struct unwind_table *table)
{
	const struct unwind_header *header = &table->header;

	for (uint32_t i = 0; i < header->n_pages; i++)
		if (table->pages[i] > header->n_rows ||
		    (i && table->pages[i] < table->pages[i - 1]))
			return false;
	for (uint32_t i = 0; i < header->n_rows; i++)
		if ((table->rows[i] & UNWIND_ROW_RULE_MASK) >= header->n_rules)
			return false;
	return true;
}

/* Expressions need no check here: they are read through a cursor. */
static bool rules_are_valid(const struct unwind_table *table)
{
	for (uint32_t i = 0; i < table->header.n_rules; i++) {
		const struct unwind_rule *rule = &table->rules[i];

		if (rule->cfa_reg > UNWIND_CFA_UNSUPPORTED || rule->n_saves > UNWIND_N_REGS ||
		    (uint64_t)rule->first_save + rule->n_saves > table->header.n_saves)
			return false;
	}
	for (uint32_t i = 0; i < table->header.n_saves; i++) {
		const struct unwind_save *save = &table->saves[i];

		if (save->reg >= UNWIND_N_REGS || (save->kind == UNWIND_SAVE_IN_REGISTER &&
						   (uint32_t)save->operand >= UNWIND_N_REGS))
			return false;
	}
	return true;
}

struct unwind_table *unwind_table_decode(struct cursor *cursor)
{
	struct unwind_header header;

	if (!cursor_copy(cursor, &header, sizeof(header)) ||
	    header.n_expression_bytes > UNWIND_MAX_EXPRESSION_BYTES)
		return NULL;

	size_t size = sizeof(uint32_t) * header.n_pages + sizeof(uint32_t) * header.n_rows +
		      sizeof(struct unwind_rule) * header.n_rules +
		      sizeof(struct unwind_save) * header.n_saves + header.n_expression_bytes;
	const void *arrays = cursor_take(cursor, size);

	if (!arrays)
		return NULL;

	g_autofree struct unwind_table *table = g_malloc(sizeof(*table) + size);

	memcpy(table->storage, arrays, size);
	table->header = header;
	table->size = sizeof(*table) + size;
	table->pages = table->storage;
	table->rows = table->pages + header.n_pages;
	table->rules = (const struct unwind_rule *)(table->rows + header.n_rows);
	table->saves = (const struct unwind_save *)(table->rules + header.n_rules);
	table->expressions = (const uint8_t *)(table->saves + header.n_saves);
	return rows_are_valid(table) && rules_are_valid(table) ? g_steal_pointer(&table) : NULL;
}

void unwind_table_free(struct unwind_table *table)
{
	g_free(table);
}

size_t unwind_table_bytes(const struct unwind_table *table)
{
	return table->size;
}

/* The row in force at @elf_vaddr, or 0. Its flag is kept only if it starts exactly there. */
static uint32_t find_row(const struct unwind_table *table, uint64_t elf_vaddr)
{
	uint64_t offset = elf_vaddr - table->header.base_vaddr;
	uint64_t page = offset >> UNWIND_PAGE_BITS;
	uint32_t in_page = offset & ((1u << UNWIND_PAGE_BITS) - 1);

	if (page + 1 >= table->header.n_pages)
		return 0;

	uint32_t low = table->pages[page];
	uint32_t high = table->pages[page + 1];

	while (low < high) {
		uint32_t middle = low + (high - low) / 2;
		uint32_t row_offset = table->rows[middle] >> UNWIND_ROW_OFFSET_SHIFT;

		if (row_offset == in_page)
			return table->rows[middle];
		if (row_offset < in_page)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? table->rows[low - 1] & UNWIND_ROW_RULE_MASK : 0;
}

const struct unwind_rule *unwind_table_find(const struct unwind_table *table, uint64_t elf_vaddr)
{
	uint32_t index = find_row(table, elf_vaddr) & UNWIND_ROW_RULE_MASK;

	return index ? &table->rules[index] : NULL;
}

bool unwind_table_starts_function(const struct unwind_table *table, uint64_t elf_vaddr)
{
	return find_row(table, elf_vaddr) & UNWIND_ROW_STARTS_FUNCTION;
}

/* The frame that is being left. */
struct frame {
	const struct unwind_table *table;
	const struct unwind_memory *memory;
	const struct unwind_regs *regs;
	uint64_t cfa;
};

static enum unwind_step evaluate(const struct frame *frame, uint32_t offset,
				 const uint64_t *initial, uint64_t *result)
{
	const struct unwind_table *table = frame->table;
	struct cursor rest = cursor_at(
		cursor_over(table->expressions, table->header.n_expression_bytes), offset);
	uint8_t length = cursor_u8(&rest);

	return unwind_expression_evaluate(cursor_split(&rest, length), frame->regs, frame->memory,
					  initial, result);
}

static enum unwind_step read_register(const struct frame *frame, uint32_t reg, int64_t addend,
				      uint64_t *value)
{
	if (reg >= UNWIND_N_REGS || !(frame->regs->known & 1u << reg))
		return UNWIND_STEP_BAD_RULE;
	*value = frame->regs->value[reg] + addend;
	return UNWIND_STEP_OK;
}

static enum unwind_step read_word(const struct frame *frame, uint64_t runtime_addr, uint64_t *word)
{
	return frame->memory->read(frame->memory->context, runtime_addr, word)
		       ? UNWIND_STEP_OK
		       : UNWIND_STEP_NO_MEMORY;
}

static enum unwind_step recover(const struct frame *frame, const struct unwind_save *save,
				uint64_t *value)
{
	enum unwind_step status;

	switch (save->kind) {
	case UNWIND_SAVE_AT_OFFSET:
		return read_word(frame, frame->cfa + save->operand, value);
	case UNWIND_SAVE_IS_OFFSET:
		*value = frame->cfa + save->operand;
		return UNWIND_STEP_OK;
	case UNWIND_SAVE_IN_REGISTER:
		return read_register(frame, save->operand, 0, value);
	case UNWIND_SAVE_AT_EXPRESSION:
		status = evaluate(frame, save->operand, &frame->cfa, value);
		return status == UNWIND_STEP_OK ? read_word(frame, *value, value) : status;
	case UNWIND_SAVE_IS_EXPRESSION:
		return evaluate(frame, save->operand, &frame->cfa, value);
	default:
		return UNWIND_STEP_BAD_RULE;
	}
}

enum unwind_step unwind_rule_step(const struct unwind_table *table, const struct unwind_rule *rule,
				  const struct unwind_memory *memory, struct unwind_regs *regs)
{
	struct frame frame = {.table = table, .memory = memory, .regs = regs};

	if (unwind_rule_is_outermost(rule))
		return UNWIND_STEP_OUTERMOST;

	enum unwind_step status =
		rule->cfa_reg == UNWIND_CFA_EXPRESSION
			? evaluate(&frame, rule->cfa_operand, NULL, &frame.cfa)
			: read_register(&frame, rule->cfa_reg, rule->cfa_operand, &frame.cfa);

	if (status != UNWIND_STEP_OK)
		return status;

	struct unwind_regs caller = *regs;

	caller.known = (regs->known & UNWIND_CALLEE_SAVED) | 1u << UNWIND_SP;
	caller.value[UNWIND_SP] = frame.cfa;
	for (unsigned int i = 0; i < rule->n_saves; i++) {
		const struct unwind_save *save = &table->saves[rule->first_save + i];

		status = recover(&frame, save, &caller.value[save->reg]);
		if (status == UNWIND_STEP_OK)
			caller.known |= 1u << save->reg;
		else if (save->reg == UNWIND_PC || save->reg == UNWIND_SP)
			return status;
		else
			caller.known &= ~(1u << save->reg);
	}
	if (!(caller.known & 1u << UNWIND_PC))
		return UNWIND_STEP_BAD_RULE;
	*regs = caller;
	return UNWIND_STEP_OK;
}

bool unwind_rule_is_signal_frame(const struct unwind_rule *rule)
{
	return rule->flags & UNWIND_RULE_SIGNAL_FRAME;
}

enum unwind_go unwind_rule_go(const struct unwind_rule *rule)
{
	return rule->flags >> UNWIND_RULE_GO_SHIFT & UNWIND_RULE_GO_MASK;
}

bool unwind_rule_is_outermost(const struct unwind_rule *rule)
{
	return rule->flags & UNWIND_RULE_OUTERMOST;
}

bool unwind_rule_follows_frame_pointer(const struct unwind_rule *rule)
{
	return rule->flags & UNWIND_RULE_FRAME_POINTER;
}
