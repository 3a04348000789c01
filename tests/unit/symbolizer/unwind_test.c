#include "tests/unit/symbolizer/support.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <ucontext.h>

SCRATCH_SUITE(unwind);

#define REG(reg) (UINT64_C(0x100000) * ((reg) + 1))
#define WORD_AT(addr) ((uint64_t)(addr) + 0x70000000)

static bool read_anything(void *context G_GNUC_UNUSED, uint64_t addr, uint64_t *word)
{
	*word = WORD_AT(addr);
	return true;
}

static bool read_only(void *context, uint64_t addr, uint64_t *word)
{
	return addr == *(uint64_t *)context && read_anything(NULL, addr, word);
}

static struct unwind_regs initial_regs(uint64_t pc)
{
	struct unwind_regs regs = {.known = (1u << UNWIND_N_REGS) - 1};

	for (int reg = 0; reg < UNWIND_N_REGS; reg++)
		regs.value[reg] = reg == UNWIND_PC ? pc : REG(reg);
	return regs;
}

static const struct unwind_rule *rule_at(const struct subject *self, uint64_t elf_vaddr)
{
	const struct unwind_rule *rule = unwind_table_find(self->layout->table, elf_vaddr);

	cr_assert(rule, "no rule at %#lx in %s", elf_vaddr, self->file.path);
	return rule;
}

static enum unwind_step try_step(const struct subject *self, struct unwind_regs *regs)
{
	return unwind_rule_step(self->layout->table, rule_at(self, regs->value[UNWIND_PC]),
				&(struct unwind_memory){read_anything}, regs);
}

static struct unwind_regs step_at(const struct subject *self, uint64_t elf_vaddr)
{
	struct unwind_regs regs = initial_regs(elf_vaddr);

	cr_assert_eq(try_step(self, &regs), UNWIND_STEP_OK, "at %#lx", elf_vaddr);
	return regs;
}

static void assert_frame_size(const struct subject *self, uint64_t elf_vaddr, uint64_t size)
{
	struct unwind_regs caller = step_at(self, elf_vaddr);

	cr_assert_eq(caller.value[UNWIND_SP], REG(UNWIND_SP) + size, "at %#lx", elf_vaddr);
	cr_assert_eq(caller.value[UNWIND_PC], WORD_AT(REG(UNWIND_SP) + size - 8));
}

static struct subject *load(const char *path)
{
	struct subject *self = subject_new(path);

	cr_assert(layout_of(self));
	return self;
}

static struct subject *load_rules(void)
{
	shell("gcc -nostdlib -static '" FIXTURES "/rules_x86_64.s' -o app");
	return load("app");
}

Test(unwind, follows_a_prologue_and_an_early_return)
{
	g_autoptr(subject) self = load_rules();
	uint64_t start = address_of("app", "framed");
	uint64_t late = address_of("app", "framed_after_return");
	struct unwind_regs caller = step_at(self, late);

	assert_frame_size(self, start, 8);
	assert_frame_size(self, start + 1, 16);
	assert_frame_size(self, late - 1, 8);
	cr_assert_eq(caller.value[UNWIND_SP], REG(UNWIND_RBP) + 16);
	cr_assert_eq(caller.value[UNWIND_R15], WORD_AT(REG(UNWIND_RBP) - 8));
	cr_assert_eq(caller.value[UNWIND_RBX], REG(UNWIND_RBX));
	cr_assert_eq(caller.known, UNWIND_CALLEE_SAVED | 1u << UNWIND_SP | 1u << UNWIND_PC);
	cr_assert(unwind_rule_follows_frame_pointer(rule_at(self, late)));
	cr_assert_not(unwind_rule_follows_frame_pointer(rule_at(self, start + 1)));
	cr_assert(unwind_table_starts_function(self->layout->table, start));
	cr_assert_not(unwind_table_starts_function(self->layout->table, start + 1));
}

Test(unwind, has_no_rule_outside_described_code)
{
	g_autoptr(subject) self = load_rules();
	uint64_t outside[] = {0, address_of("app", "framed") - 1, address_of("app", "undescribed"),
			      address_of("app", "_start") + 1, UINT64_MAX};

	for (size_t i = 0; i < G_N_ELEMENTS(outside); i++)
		cr_assert_null(unwind_table_find(self->layout->table, outside[i]));
}

Test(unwind, evaluates_the_expressions_of_gcc_and_openssl)
{
	g_autoptr(subject) self = load_rules();
	struct unwind_regs realigned = step_at(self, address_of("app", "realigned"));
	struct unwind_regs montgomery = step_at(self, address_of("app", "montgomery"));
	struct unwind_regs looping = initial_regs(address_of("app", "looping"));

	cr_assert_eq(realigned.value[UNWIND_SP], WORD_AT(REG(UNWIND_RBP) - 8));
	cr_assert_eq(realigned.value[UNWIND_RBP], WORD_AT(REG(UNWIND_RBP)));
	cr_assert_eq(montgomery.value[UNWIND_SP],
		     WORD_AT(REG(UNWIND_SP) + 8 + REG(UNWIND_R9) * 8) + 8);
	assert_frame_size(self, address_of("app", "montgomery_epilogue"), 8);
	cr_assert_eq(try_step(self, &looping), UNWIND_STEP_BAD_RULE);
}

Test(unwind, finds_a_return_address_in_a_register_only_if_it_is_known)
{
	g_autoptr(subject) self = load_rules();
	uint64_t pc = address_of("app", "return_in_register");
	struct unwind_regs regs = initial_regs(pc);

	cr_assert_eq(step_at(self, pc).value[UNWIND_PC], REG(UNWIND_RDI));
	regs.known &= ~(1u << UNWIND_RDI);
	cr_assert_eq(try_step(self, &regs), UNWIND_STEP_BAD_RULE);
	cr_assert_eq(regs.value[UNWIND_PC], pc);
}

Test(unwind, needs_memory_for_the_return_address_alone)
{
	g_autoptr(subject) self = load_rules();
	struct unwind_regs regs = initial_regs(address_of("app", "framed_body"));
	const struct unwind_rule *rule = rule_at(self, regs.value[UNWIND_PC]);
	uint64_t readable = 0;
	struct unwind_memory memory = {read_only, &readable};

	cr_assert_eq(unwind_rule_step(self->layout->table, rule, &memory, &regs),
		     UNWIND_STEP_NO_MEMORY);
	readable = REG(UNWIND_RBP) + 8;
	cr_assert_eq(unwind_rule_step(self->layout->table, rule, &memory, &regs), UNWIND_STEP_OK);
	cr_assert_not(regs.known & (1u << UNWIND_R15 | 1u << UNWIND_RBP));
}

Test(unwind, ends_at_the_entry_point)
{
	g_autoptr(subject) self = load_rules();
	struct unwind_regs regs = initial_regs(address_of("app", "_start"));

	cr_assert_eq(try_step(self, &regs), UNWIND_STEP_OUTERMOST);
}

Test(unwind, restores_every_register_from_a_signal_frame)
{
	static const int slots[UNWIND_N_REGS] = {
		REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
		REG_R9,	 REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP,
	};
	build_sample("gcc -static -Wl,-u,sigaction");

	g_autoptr(subject) self = load("app");
	uint64_t pc = address_of("app", "__restore_rt") - 1;
	struct unwind_regs caller = step_at(self, pc);

	cr_assert(unwind_rule_is_signal_frame(rule_at(self, pc)));
	cr_assert_eq(caller.known, (1u << UNWIND_N_REGS) - 1);
	for (int reg = 0; reg < UNWIND_N_REGS; reg++)
		cr_assert_eq(caller.value[reg],
			     WORD_AT(REG(UNWIND_SP) + offsetof(ucontext_t, uc_mcontext) +
				     slots[reg] * sizeof(greg_t)));
	assert_chain(self, pc, "__restore_rt");
}

/* False where libdw's rule is an expression, which other tests cover. */
static bool compare_with_libdw(const struct subject *self, uint64_t pc, Dwarf_Frame *frame)
{
	Dwarf_Op storage[3];
	Dwarf_Op *ops;
	size_t n_ops;

	if (dwarf_frame_cfa(frame, &ops, &n_ops) != 0 || n_ops != 1 ||
	    unwind_rule_is_outermost(rule_at(self, pc)))
		return false;

	uint64_t cfa = REG(ops[0].number) + ops[0].number2;
	struct unwind_regs regs = initial_regs(pc);

	if (try_step(self, &regs) != UNWIND_STEP_OK)
		cr_assert_fail("no step at %#lx", pc);
	for (int reg = 0; reg < UNWIND_N_REGS; reg++) {
		dwarf_frame_register(frame, reg, storage, &ops, &n_ops);
		if (n_ops == 2 && ops[1].atom == DW_OP_plus_uconst &&
		    regs.value[reg] != WORD_AT(cfa + ops[1].number))
			cr_assert_fail("register %d at %#lx", reg, pc);
	}
	return true;
}

Test(unwind, agrees_with_libdw_throughout_libc)
{
	g_autoptr(subject) self = load(LIBC);
	const struct code_segment *code = self->layout->segments;
	size_t n_compared = 0;

	elf_version(EV_CURRENT);

	Elf *elf = elf_begin(self->file.fd, ELF_C_READ_MMAP, NULL);
	Dwarf_CFI *cfi = dwarf_getcfi_elf(elf);

	for (uint64_t pc = code->elf_vaddr; pc < code->elf_vaddr + code->size; pc += 11) {
		g_autofree Dwarf_Frame *frame = NULL;

		if (dwarf_cfi_addrframe(cfi, pc, &frame) != 0) {
			if (unwind_table_find(self->layout->table, pc))
				cr_assert_fail("a rule too many at %#lx", pc);
		} else {
			n_compared += compare_with_libdw(self, pc, frame);
		}
	}
	cr_assert_gt(n_compared, 50000);
	cr_assert_lt(unwind_table_bytes(self->layout->table), 256 << 10);
	dwarf_cfi_end(cfi);
	elf_end(elf);
}

/* The stub that main() calls for puts(). */
static uint64_t find_stub(void)
{
	return shell_number("objdump -d --disassemble=main app | "
			    "sed -n 's/.*call *\\([0-9a-f]*\\) .*/\\1/p' | tail -1");
}

static void check_lazy_plt(const char *compiler)
{
	build_sample(compiler);

	g_autoptr(subject) self = load("app");
	uint64_t plt = shell_number("objdump -h app | awk '$2 == \".plt\" { print $4 }'");

	assert_frame_size(self, find_stub(), 8);
	assert_frame_size(self, find_stub() + 6, 8);
	assert_frame_size(self, find_stub() + 11, 16);
	assert_frame_size(self, plt, 16);
	assert_frame_size(self, plt + 6, 24);
	assert_chain(self, find_stub() + 11, "puts@plt");
	assert_chain(self, plt, UNNAMED);
}

Test(unwind, crosses_the_plt_of_ld)
{
	check_lazy_plt("gcc -fcf-protection=none -Wl,-z,lazy");
}

Test(unwind, crosses_the_plt_of_lld)
{
	require_tools("ld.lld");
	check_lazy_plt("gcc -fcf-protection=none -fuse-ld=lld -Wl,-z,lazy");
}

Test(unwind, crosses_the_plts_of_mold_and_of_ibt)
{
	static const char *const compilers[] = {"gcc -fuse-ld=mold -Wl,--no-fork",
						"gcc -Wl,-z,ibtplt",
						"gcc -fuse-ld=lld -Wl,-z,force-ibt"};

	require_tools("mold ld.lld");
	for (size_t i = 0; i < G_N_ELEMENTS(compilers); i++) {
		build_sample(compilers[i]);

		g_autoptr(subject) self = load("app");

		assert_frame_size(self, find_stub(), 8);
		assert_frame_size(self, find_stub() + 10, 8);
		assert_chain(self, find_stub() + 4, "puts@plt");
	}
}

Test(unwind, crosses_the_ifunc_stubs_of_a_static_binary)
{
	build_sample("gcc -static");

	g_autoptr(subject) self = load("app");
	uint64_t stub = shell_number("objdump -d --disassemble=main app | "
				     "sed -n 's/.*call *\\([0-9a-f]*\\) .*/\\1/p'");

	assert_frame_size(self, stub, 8);
	assert_frame_size(self, address_of("app", "main"), 8);
	assert_chain(self, stub, "strlen@plt");
}

Test(unwind, needs_no_section_headers)
{
	require_tools("llvm-objcopy");
	build_sample("gcc -rdynamic");
	shell("llvm-objcopy --strip-sections app bare");

	g_autoptr(subject) self = load("bare");

	assert_frame_size(self, address_of("app", "outer"), 8);
	assert_chain(self, address_of("app", "exported"), "exported");
	cr_assert(self->batch->build_id);
}

Test(unwind, falls_back_on_debug_frame)
{
	build_sample("gcc -g -gz -fno-asynchronous-unwind-tables");
	shell("objcopy --remove-section=.debug_frame app without");

	g_autoptr(subject) self = load("app");
	g_autoptr(subject) without = load("without");

	assert_frame_size(self, address_of("app", "outer"), 8);
	cr_assert_null(unwind_table_find(without->layout->table, address_of("app", "outer")));
}

Test(unwind, reports_segments_whose_offset_is_not_their_address)
{
	require_tools("ld.lld");
	build_sample("gcc -fuse-ld=lld");

	g_autoptr(subject) self = load("app");
	const struct code_segment *code = self->layout->segments;

	cr_assert_eq(self->layout->n_segments, 1);
	cr_assert_eq(code->file_offset, shell_number("readelf -lW app | awk '/R E/ { print $2 }'"));
	cr_assert_eq(code->elf_vaddr, shell_number("readelf -lW app | awk '/R E/ { print $3 }'"));
	cr_assert_neq(code->file_offset, code->elf_vaddr);
	cr_assert_not(self->layout->keeps_frame_pointers);
}

Test(unwind, go_has_rules_of_its_own)
{
	require_tools("go");
	shell("printf 'package main\\n//go:noinline\\nfunc cold() { println() }\\n"
	      "func main() { cold() }' > main.go; "
	      "GOCACHE=$PWD/cache GOPATH=$PWD/go go build -o app main.go");

	g_autoptr(subject) self = load("app");
	uint64_t cold = address_of("app", "main.cold");

	cr_assert_not_null(unwind_table_find(self->layout->table, cold));
	cr_assert_eq(unwind_rule_go(unwind_table_find(self->layout->table, cold)), UNWIND_GO_PLAIN);
	assert_chain(self, cold, "main.cold main.go:3");
}
