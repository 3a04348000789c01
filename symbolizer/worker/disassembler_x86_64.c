#include "symbolizer/worker/arch.h"

#include <capstone/capstone.h>

struct disassembler {
	csh handle;
	cs_insn *instruction;
	GString *text;
};

struct disassembler *disassembler_new(void)
{
	struct disassembler *disassembler = g_new0(struct disassembler, 1);

	disassembler->text = g_string_new(NULL);
	if (cs_open(CS_ARCH_X86, CS_MODE_64, &disassembler->handle) == CS_ERR_OK) {
		/* As perf, gdb and objdump print it. */
		cs_option(disassembler->handle, CS_OPT_SYNTAX, CS_OPT_SYNTAX_ATT);
		disassembler->instruction = cs_malloc(disassembler->handle);
	}
	return disassembler;
}

void disassembler_free(struct disassembler *disassembler)
{
	if (!disassembler)
		return;
	if (disassembler->instruction)
		cs_free(disassembler->instruction, 1);
	cs_close(&disassembler->handle);
	g_string_free(disassembler->text, true);
	g_free(disassembler);
}

const char *disassembler_text(struct disassembler *disassembler, const struct elf_file *file,
			      uint64_t elf_vaddr)
{
	struct cursor code = elf_file_at(file, elf_vaddr);
	cs_insn *instruction = disassembler->instruction;

	if (!instruction || !arch_is_native(file) || !code.left ||
	    !cs_disasm_iter(disassembler->handle, &code.next, &code.left, &elf_vaddr, instruction))
		return NULL;
	g_string_printf(disassembler->text, "%s %s", instruction->mnemonic, instruction->op_str);
	return g_strchomp(disassembler->text->str);
}
