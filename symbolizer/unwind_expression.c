#include "symbolizer/unwind_expression.h"

#include <dwarf.h>

enum {
	STACK_DEPTH = 16,
};

/* Any fault of the expression's fails @code, which ends the evaluation. */
struct machine {
	struct cursor code;
	uint64_t stack[STACK_DEPTH];
	unsigned int depth;
};

static void push(struct machine *machine, uint64_t value)
{
	if (machine->depth == STACK_DEPTH)
		cursor_fail(&machine->code);
	else
		machine->stack[machine->depth++] = value;
}

static uint64_t pop(struct machine *machine)
{
	if (machine->depth)
		return machine->stack[--machine->depth];
	cursor_fail(&machine->code);
	return 0;
}

static void pick(struct machine *machine, unsigned int below_top)
{
	if (below_top < machine->depth)
		push(machine, machine->stack[machine->depth - 1 - below_top]);
	else
		cursor_fail(&machine->code);
}

static void push_register(struct machine *machine, const struct unwind_regs *regs, uint64_t reg)
{
	if (reg < UNWIND_N_REGS && (regs->known & 1u << reg))
		push(machine, regs->value[reg] + cursor_sleb(&machine->code));
	else
		cursor_fail(&machine->code);
}

/* From DW_OP_const1u on, the operations alternate in sign and double in size. */
static void push_constant(struct machine *machine, uint8_t op)
{
	unsigned int size = 1u << ((op - DW_OP_const1u) / 2);
	bool is_signed = (op - DW_OP_const1u) % 2;
	uint64_t value = cursor_uint(&machine->code, size);
	uint64_t sign = is_signed ? UINT64_C(1) << (8 * size - 1) : 0;

	push(machine, (value ^ sign) - sign);
}

static uint64_t combine(struct machine *machine, uint8_t op)
{
	uint64_t right = pop(machine);
	uint64_t left = pop(machine);

	switch (op) {
	case DW_OP_plus:
		return left + right;
	case DW_OP_minus:
		return left - right;
	case DW_OP_mul:
		return left * right;
	case DW_OP_and:
		return left & right;
	case DW_OP_or:
		return left | right;
	case DW_OP_xor:
		return left ^ right;
	case DW_OP_shl:
		return right < 64 ? left << right : 0;
	case DW_OP_shr:
		return right < 64 ? left >> right : 0;
	case DW_OP_shra:
		return (int64_t)left >> MIN(right, 63);
	case DW_OP_eq:
		return left == right;
	case DW_OP_ne:
		return left != right;
	case DW_OP_ge:
		return (int64_t)left >= (int64_t)right;
	case DW_OP_gt:
		return (int64_t)left > (int64_t)right;
	case DW_OP_le:
		return (int64_t)left <= (int64_t)right;
	case DW_OP_lt:
		return (int64_t)left < (int64_t)right;
	default:
		cursor_fail(&machine->code);
		return 0;
	}
}

static void execute(struct machine *machine, uint8_t op, const struct unwind_regs *regs)
{
	switch (op) {
	case DW_OP_lit0 ... DW_OP_lit31:
		push(machine, op - DW_OP_lit0);
		break;
	case DW_OP_const1u ... DW_OP_const8s:
		push_constant(machine, op);
		break;
	case DW_OP_constu:
	case DW_OP_consts:
		push(machine, cursor_leb128(&machine->code, op == DW_OP_consts));
		break;
	case DW_OP_breg0 ... DW_OP_breg31:
		push_register(machine, regs, op - DW_OP_breg0);
		break;
	case DW_OP_bregx:
		push_register(machine, regs, cursor_uleb(&machine->code));
		break;
	case DW_OP_dup:
	case DW_OP_over:
		pick(machine, op == DW_OP_over);
		break;
	case DW_OP_pick:
		pick(machine, cursor_u8(&machine->code));
		break;
	case DW_OP_drop:
		pop(machine);
		break;
	case DW_OP_plus_uconst:
		push(machine, cursor_uleb(&machine->code));
		push(machine, combine(machine, DW_OP_plus));
		break;
	case DW_OP_neg:
		push(machine, -pop(machine));
		break;
	case DW_OP_not:
		push(machine, ~pop(machine));
		break;
	case DW_OP_nop:
		break;
	default:
		push(machine, combine(machine, op));
	}
}

enum unwind_step unwind_expression_evaluate(struct cursor code, const struct unwind_regs *regs,
					    const struct unwind_memory *memory,
					    const uint64_t *initial, uint64_t *result)
{
	struct machine machine = {.code = code};
	uint64_t word;

	if (initial)
		push(&machine, *initial);
	while (machine.code.left) {
		uint8_t op = cursor_u8(&machine.code);

		if (op != DW_OP_deref || !machine.depth)
			execute(&machine, op, regs);
		else if (memory->read(memory->context, pop(&machine), &word))
			push(&machine, word);
		else
			return UNWIND_STEP_NO_MEMORY;
	}
	word = pop(&machine);
	if (machine.code.failed)
		return UNWIND_STEP_BAD_RULE;
	*result = word;
	return UNWIND_STEP_OK;
}
