/* All that the worker knows of machine code. Each architecture has its own files behind this. */
#pragma once

#include "symbolizer/worker/elf_file.h"
#include "symbolizer/worker/table_builder.h"

#include <ucontext.h>

/* Whether @file is for the architecture that we unwind and disassemble. */
bool arch_is_native(const struct elf_file *file);

enum {
	PLT_MAX_PUSHES = 2,
};

struct plt_stub {
	uint64_t low_vaddr;
	uint64_t high_vaddr;
	uint64_t slot_vaddr;	/* of the GOT entry that it jumps through; or 0 */
	uint8_t words_on_entry; /* on the stack, above the return address */
	uint8_t n_pushes;
	uint8_t push_ends[PLT_MAX_PUSHES]; /* offsets from @low_vaddr */
};

/* The stubs of every PLT section, whichever linker wrote them: an array of struct plt_stub. */
GArray *arch_find_plt_stubs(const struct elf_file *file);
void arch_add_plt_rows(const struct plt_stub *stub, struct table_builder *builder);

/* Whether a relocation fills its slot by calling the resolver that its addend points to. */
bool arch_is_ifunc_relocation(uint32_t type);

/* Where the function at @elf_vaddr leads, if it is nothing but a jump; else 0. */
uint64_t arch_bare_jump_target(const struct elf_file *file, uint64_t elf_vaddr, uint64_t size);

/* How many direct calls and jumps in @section may lead to @target_vaddr. It errs upwards. */
size_t arch_count_branches_to(const struct elf_file *file, const struct elf_section *section,
			      uint64_t target_vaddr);

/* The text of the instruction at @elf_vaddr, or NULL. It lasts until the next call. */
const char *arch_disassemble(const struct elf_file *file, uint64_t elf_vaddr);

/* A system call that seccomp has trapped, as its signal handler sees it. */
long arch_syscall_argument(const ucontext_t *context, unsigned int index);
void arch_set_syscall_result(ucontext_t *context, long result);
