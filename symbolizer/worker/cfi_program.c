#include "symbolizer/worker/cfi_program.h"

#include <dwarf.h>

enum {
	MAX_REMEMBERED = 16,
	PACKED_OPCODE = 0xc0,
	PACKED_OPERAND = 0x3f,
};

struct state {
	struct frame_rule rule;
	/* Outlives a CFA expression: hand-written code returns from one by register alone. */
	int32_t cfa_offset;
};

struct machine {
	const struct cfi_section *section;
	const struct cfi_function *function;
	struct table_builder *builder;
	struct cursor code;
	uint64_t elf_vaddr;
	struct state state;
	struct frame_rule initial;
	struct state *remembered;
	unsigned int n_remembered;
};

static void add_row(struct machine *machine, const struct frame_rule *rule)
{
	if (machine->elf_vaddr < machine->function->high_vaddr)
		table_builder_add_row(machine->builder, machine->elf_vaddr, rule,
				      machine->elf_vaddr == machine->function->low_vaddr);
}

static void move_to(struct machine *machine, uint64_t elf_vaddr)
{
	if (machine->code.failed || elf_vaddr < machine->elf_vaddr) {
		cursor_fail(&machine->code);
		return;
	}
	add_row(machine, &machine->state.rule);
	machine->elf_vaddr = elf_vaddr;
}

static void advance(struct machine *machine, uint64_t delta)
{
	move_to(machine, machine->elf_vaddr + delta * machine->function->code_alignment);
}

static int32_t narrow(struct machine *machine, uint64_t value)
{
	if ((int64_t)value != (int32_t)value)
		cursor_fail(&machine->code);
	return (int32_t)value;
}

static int32_t read_factored(struct machine *machine, bool is_signed)
{
	return narrow(machine,
		      cursor_leb128(&machine->code, is_signed) * machine->function->data_alignment);
}

static int32_t read_expression(struct machine *machine)
{
	struct cursor code = cursor_split(&machine->code, cursor_uleb(&machine->code));

	return table_builder_add_expression(machine->builder, code);
}

static struct unwind_save held_in(uint64_t reg)
{
	if (reg >= UNWIND_N_REGS)
		return (struct unwind_save){.kind = UNWIND_SAVE_UNDEFINED};
	return (struct unwind_save){.kind = UNWIND_SAVE_IN_REGISTER, .operand = (int32_t)reg};
}

static struct unwind_save read_save(struct machine *machine, uint8_t op, uint64_t reg)
{
	switch (op) {
	case DW_CFA_offset_extended:
	case DW_CFA_offset_extended_sf:
		return (struct unwind_save){
			.kind = UNWIND_SAVE_AT_OFFSET,
			.operand = read_factored(machine, op == DW_CFA_offset_extended_sf)};
	case DW_CFA_val_offset:
	case DW_CFA_val_offset_sf:
		return (struct unwind_save){
			.kind = UNWIND_SAVE_IS_OFFSET,
			.operand = read_factored(machine, op == DW_CFA_val_offset_sf)};
	case DW_CFA_expression:
		return (struct unwind_save){.kind = UNWIND_SAVE_AT_EXPRESSION,
					    .operand = read_expression(machine)};
	case DW_CFA_val_expression:
		return (struct unwind_save){.kind = UNWIND_SAVE_IS_EXPRESSION,
					    .operand = read_expression(machine)};
	case DW_CFA_register:
		return held_in(cursor_uleb(&machine->code));
	case DW_CFA_same_value:
		return held_in(reg);
	case DW_CFA_restore_extended:
		return reg < UNWIND_N_REGS ? machine->initial.saves[reg] : held_in(reg);
	case DW_CFA_undefined:
		return (struct unwind_save){.kind = UNWIND_SAVE_UNDEFINED};
	default:
		cursor_fail(&machine->code);
		return (struct unwind_save){0};
	}
}

static void set_save(struct machine *machine, uint8_t op, uint64_t reg)
{
	struct unwind_save save = read_save(machine, op, reg);

	if (reg < UNWIND_N_REGS)
		machine->state.rule.saves[reg] = save;
}

static void read_cfa_register(struct machine *machine)
{
	uint64_t reg = cursor_uleb(&machine->code);

	machine->state.rule.cfa_reg = reg < UNWIND_N_REGS ? reg : UNWIND_CFA_UNSUPPORTED;
}

static void define_cfa(struct machine *machine, uint8_t op)
{
	struct state *state = &machine->state;

	if (op == DW_CFA_def_cfa || op == DW_CFA_def_cfa_sf || op == DW_CFA_def_cfa_register)
		read_cfa_register(machine);
	if (op == DW_CFA_def_cfa || op == DW_CFA_def_cfa_offset)
		state->cfa_offset = narrow(machine, cursor_uleb(&machine->code));
	if (op == DW_CFA_def_cfa_sf || op == DW_CFA_def_cfa_offset_sf)
		state->cfa_offset = read_factored(machine, true);
	if (op == DW_CFA_def_cfa_expression) {
		state->rule.cfa_reg = UNWIND_CFA_EXPRESSION;
		state->rule.cfa_operand = read_expression(machine);
	} else if (state->rule.cfa_reg != UNWIND_CFA_EXPRESSION) {
		state->rule.cfa_operand = state->cfa_offset;
	}
}

static void remember_or_restore(struct machine *machine, uint8_t op)
{
	if (op == DW_CFA_remember_state && machine->n_remembered < MAX_REMEMBERED)
		machine->remembered[machine->n_remembered++] = machine->state;
	else if (op == DW_CFA_restore_state && machine->n_remembered)
		machine->state = machine->remembered[--machine->n_remembered];
	else
		cursor_fail(&machine->code);
}

static void execute(struct machine *machine, uint8_t op)
{
	struct cursor *code = &machine->code;

	switch (op & PACKED_OPCODE ?: op) {
	case DW_CFA_advance_loc:
		advance(machine, op & PACKED_OPERAND);
		break;
	case DW_CFA_offset:
		set_save(machine, DW_CFA_offset_extended, op & PACKED_OPERAND);
		break;
	case DW_CFA_restore:
		set_save(machine, DW_CFA_restore_extended, op & PACKED_OPERAND);
		break;
	case DW_CFA_advance_loc1 ... DW_CFA_advance_loc4:
		advance(machine, cursor_uint(code, 1u << (op - DW_CFA_advance_loc1)));
		break;
	case DW_CFA_set_loc:
		move_to(machine, cfi_section_pointer(machine->section, code,
						     machine->function->pointer_encoding));
		break;
	case DW_CFA_def_cfa ... DW_CFA_def_cfa_expression:
	case DW_CFA_def_cfa_sf:
	case DW_CFA_def_cfa_offset_sf:
		define_cfa(machine, op);
		break;
	case DW_CFA_remember_state:
	case DW_CFA_restore_state:
		remember_or_restore(machine, op);
		break;
	case DW_CFA_GNU_args_size:
		cursor_uleb(code);
		break;
	case DW_CFA_nop:
		break;
	default:
		set_save(machine, op, cursor_uleb(code));
	}
}

static bool run(struct machine *machine, struct cursor code)
{
	machine->code = code;
	while (machine->code.left)
		execute(machine, cursor_u8(&machine->code));
	return !machine->code.failed;
}

void cfi_program_run(const struct cfi_section *section, const struct cfi_function *function,
		     struct table_builder *builder)
{
	struct state remembered[MAX_REMEMBERED];
	struct machine machine = {
		.section = section,
		.function = function,
		.builder = builder,
		.elf_vaddr = function->low_vaddr,
		.state.rule.cfa_reg = UNWIND_CFA_UNSUPPORTED,
		.state.rule.is_signal_frame = function->is_signal_frame,
		.remembered = remembered,
	};
	bool is_sound = function->return_column == UNWIND_PC &&
			run(&machine, function->initial_instructions);

	machine.initial = machine.state.rule;
	is_sound = is_sound && run(&machine, function->instructions);
	add_row(&machine, is_sound ? &machine.state.rule : NULL);
	table_builder_add_row(builder, function->high_vaddr, NULL, false);
}
