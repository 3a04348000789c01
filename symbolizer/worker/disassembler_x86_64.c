#include "symbolizer/worker/arch.h"

#include <capstone/capstone.h>

struct disassembler {
	csh handle;
	cs_insn *instruction;
	GString *text;
};

/* One for the life of the worker, since each reads all of Capstone's table of instructions. */
static struct disassembler *disassembler_get(void)
{
	static struct disassembler only;

	if (!only.text)
		only.text = g_string_new(NULL);
	if (!only.handle && cs_open(CS_ARCH_X86, CS_MODE_64, &only.handle) == CS_ERR_OK) {
		/* As perf, gdb and objdump print it. */
		cs_option(only.handle, CS_OPT_SYNTAX, CS_OPT_SYNTAX_ATT);
		only.instruction = cs_malloc(only.handle);
	}
	return &only;
}

const char *arch_disassemble(const struct elf_file *file, uint64_t elf_vaddr)
{
	struct disassembler *disassembler = disassembler_get();
	struct cursor code = elf_file_at(file, elf_vaddr);
	cs_insn *instruction = disassembler->instruction;

	if (!instruction || !arch_is_native(file) || !code.left ||
	    !cs_disasm_iter(disassembler->handle, &code.next, &code.left, &elf_vaddr, instruction))
		return NULL;
	g_string_printf(disassembler->text, "%s %s", instruction->mnemonic, instruction->op_str);
	return g_strchomp(disassembler->text->str);
}
