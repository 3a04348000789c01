/*
 * Linkers lay their PLTs out differently, with and without IBT, but from the same few instructions.
 * So the stubs are found by decoding those, not by their size.
 */
#include "symbolizer/worker/arch.h"

enum effect {
	PADDING,
	PLAIN,
	PUSH_INDEX,    /* of the relocation, for lazy binding */
	PUSH_LINK_MAP, /* the first stub does this on top of an index */
	JUMP,
	JUMP_THROUGH_SLOT,
	UNKNOWN,
};

enum {
	WORD_SIZE = 8,
	MAX_STUB_BYTES = 64,
};

static const struct instruction {
	const char *opcode;
	uint8_t opcode_size;
	uint8_t size;
	enum effect effect;
} instructions[] = {
	{"\xff\x25", 2, 6, JUMP_THROUGH_SLOT},	   /* jmp *slot(%rip) */
	{"\xf2\xff\x25", 3, 7, JUMP_THROUGH_SLOT}, /* bnd jmp *slot(%rip) */
	{"\xe9", 1, 5, JUMP},			   /* jmp first_stub */
	{"\xf2\xe9", 2, 6, JUMP},		   /* bnd jmp first_stub */
	{"\x68", 1, 5, PUSH_INDEX},		   /* push $index */
	{"\x41\x53", 2, 2, PUSH_INDEX},		   /* push %r11 */
	{"\xff\x35", 2, 6, PUSH_LINK_MAP},	   /* push slot(%rip) */
	{"\x41\xbb", 2, 6, PLAIN},		   /* mov $index, %r11d */
	{"\xf3\x0f\x1e\xfa", 4, 4, PLAIN},	   /* endbr64 */
	{"\xcc", 1, 1, PADDING},
	{"\x90", 1, 1, PADDING},
	{"\x66\x90", 2, 2, PADDING},
	{"\x0f\x1f\x00", 3, 3, PADDING},
	{"\x0f\x1f\x40", 3, 4, PADDING},
	{"\x0f\x1f\x44", 3, 5, PADDING},
	{"\x66\x0f\x1f\x44", 4, 6, PADDING},
	{"", 0, 1, UNKNOWN},
};

static const struct instruction *decode(struct cursor code)
{
	const struct instruction *instruction = instructions;

	while (code.left < instruction->size ||
	       memcmp(code.next, instruction->opcode, instruction->opcode_size) != 0)
		instruction++;
	return instruction;
}

static bool note_push(struct plt_stub *stub, enum effect effect)
{
	if (stub->n_pushes == PLT_MAX_PUSHES)
		return false;
	if (effect == PUSH_LINK_MAP && stub->n_pushes == 0)
		stub->words_on_entry = 1;
	stub->push_ends[stub->n_pushes++] = stub->high_vaddr - stub->low_vaddr;
	return true;
}

/* Extends @stub, which starts out empty, over its instructions and the padding after them. */
static bool read_stub(struct cursor *code, struct plt_stub *stub)
{
	bool has_jumped = false;

	while (code->left && stub->high_vaddr - stub->low_vaddr < MAX_STUB_BYTES) {
		const struct instruction *instruction = decode(*code);
		enum effect effect = instruction->effect;

		/* A slot that is not bound yet leads to the push that follows its jump. */
		if (has_jumped && effect != PADDING && (effect != PUSH_INDEX || stub->n_pushes))
			break;
		if (effect == UNKNOWN)
			return false;

		struct cursor operand =
			cursor_at(cursor_split(code, instruction->size), instruction->opcode_size);

		stub->high_vaddr += instruction->size;
		if (effect == JUMP_THROUGH_SLOT)
			stub->slot_vaddr = stub->high_vaddr + (int32_t)cursor_u32(&operand);
		if ((effect == PUSH_INDEX || effect == PUSH_LINK_MAP) && !note_push(stub, effect))
			return false;
		if (effect != PADDING)
			has_jumped = effect == JUMP || effect == JUMP_THROUGH_SLOT;
	}
	return has_jumped;
}

GArray *arch_find_plt_stubs(const struct elf_file *file)
{
	static const char *const names[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};
	GArray *stubs = g_array_new(false, false, sizeof(struct plt_stub));

	for (size_t i = 0; i < G_N_ELEMENTS(names) && arch_is_native(file); i++) {
		const struct elf_section *section = elf_file_section(file, names[i]);
		struct cursor code = elf_file_raw(file, section);
		uint64_t elf_vaddr = section ? section->header.sh_addr : 0;

		while (code.left) {
			struct plt_stub stub = {.low_vaddr = elf_vaddr, .high_vaddr = elf_vaddr};

			if (!read_stub(&code, &stub))
				break;
			g_array_append_val(stubs, stub);
			elf_vaddr = stub.high_vaddr;
		}
	}
	return stubs;
}

void arch_add_plt_rows(const struct plt_stub *stub, struct table_builder *builder)
{
	struct frame_rule rule = {
		.cfa_reg = UNWIND_SP,
		.cfa_operand = WORD_SIZE * (1 + stub->words_on_entry),
		.saves[UNWIND_PC] = {.kind = UNWIND_SAVE_AT_OFFSET, .operand = -WORD_SIZE},
	};

	table_builder_add_row(builder, stub->low_vaddr, &rule, false);
	for (unsigned int i = 0; i < stub->n_pushes; i++) {
		rule.cfa_operand += WORD_SIZE;
		table_builder_add_row(builder, stub->low_vaddr + stub->push_ends[i], &rule, false);
	}
	table_builder_add_row(builder, stub->high_vaddr, NULL, false);
}
