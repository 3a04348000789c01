#include "symbolizer/worker/arch.h"

enum {
	OPCODE_CALL_REL32 = 0xe8,
	OPCODE_JMP_REL32 = 0xe9,
	OPCODE_JMP_REL8 = 0xeb,
	ENDBR64 = (int)0xfa1e0ff3,
};

bool arch_is_native(const struct elf_file *file)
{
	return file->header.e_machine == EM_X86_64 && file->header.e_ident[EI_CLASS] == ELFCLASS64;
}

bool arch_is_ifunc_relocation(uint32_t type)
{
	return type == R_X86_64_IRELATIVE;
}

/* Fails @code unless @opcode is that of a direct call or jump. */
static int64_t read_distance(struct cursor *code, uint8_t opcode)
{
	if (opcode == OPCODE_JMP_REL8)
		return (int8_t)cursor_u8(code);
	if (opcode != OPCODE_JMP_REL32 && opcode != OPCODE_CALL_REL32)
		cursor_fail(code);
	return (int32_t)cursor_u32(code);
}

uint64_t arch_bare_jump_target(const struct elf_file *file, uint64_t elf_vaddr, uint64_t size)
{
	struct cursor rest = elf_file_at(file, elf_vaddr);
	struct cursor code = cursor_split(&rest, size);
	struct cursor past_endbr = code;

	if ((int)cursor_u32(&past_endbr) == ENDBR64)
		code = past_endbr;

	uint8_t opcode = cursor_u8(&code);
	int64_t distance = read_distance(&code, opcode);

	if (opcode == OPCODE_CALL_REL32 || !cursor_done(&code))
		return 0;
	return elf_vaddr + size + distance;
}

size_t arch_count_branches_to(const struct elf_file *file, const struct elf_section *section,
			      uint64_t target_vaddr)
{
	struct cursor code = elf_file_raw(file, section);
	uint64_t end_vaddr = section->header.sh_addr + code.left;
	size_t count = 0;

	while (code.left) {
		uint8_t opcode = cursor_u8(&code);
		struct cursor operand = code;
		int64_t distance = read_distance(&operand, opcode);

		count += !operand.failed && end_vaddr - operand.left + distance == target_vaddr;
	}
	return count;
}

long arch_syscall_argument(const ucontext_t *context, unsigned int index)
{
	static const int registers[] = {REG_RDI, REG_RSI, REG_RDX, REG_R10, REG_R8, REG_R9};

	return context->uc_mcontext.gregs[registers[index]];
}

void arch_set_syscall_result(ucontext_t *context, long result)
{
	context->uc_mcontext.gregs[REG_RAX] = result;
}
