#include "symbolizer/kernel_symbols.h"
#include "tests/unit/symbolizer/support.h"

#include <linux/bpf.h>
#include <sys/syscall.h>
#include <unistd.h>

SCRATCH_SUITE(kernel_symbols);

#define IMAGE                                      \
	"0000000000000000 A fixed_percpu_data\n"   \
	"ffffffff81000000 T _stext\n"              \
	"ffffffff81000000 T startup_64\n"          \
	"ffffffff81000100 T __pfx_schedule\n"      \
	"ffffffff81000110 T __sched_text_start\n"  \
	"ffffffff81000110 T schedule\n"            \
	"ffffffff81000200 t __do_sys_getpid\n"     \
	"ffffffff81000200 T __ia32_sys_getpid\n"   \
	"ffffffff81000200 T __x64_sys_getpid\n"    \
	"ffffffff81000300 T __memcpy\n"            \
	"ffffffff81000300 W memcpy\n"              \
	"ffffffff81000400 t tcp_ack.isra.0.cold\n" \
	"ffffffff81000500 T _etext\n"              \
	"ffffffff82000000 D jiffies\n"

#define LOADED                                  \
	"ffffffffc0001100 t xfs_write\t[xfs]\n" \
	"ffffffffc0001000 t xfs_read\t[xfs]\n"  \
	"ffffffffc0001200 d xfs_table\t[xfs]\n" \
	"ffffffffc0200000 t bpf_prog_0123_filter\t[bpf]\n"

static void set_kallsyms(const char *text)
{
	cr_assert(g_file_set_contents("kallsyms", text, -1, NULL));
}

static void assert_symbol(struct kernel_symbols *symbols, uint64_t addr, const char *expected)
{
	struct kernel_symbol symbol;
	g_autofree char *actual = kernel_symbols_find(symbols, addr, &symbol)
					  ? g_strdup_printf("%s::%s+%lu", symbol.module,
							    symbol.name, addr - symbol.start_addr)
					  : g_strdup(UNNAMED);

	cr_assert_str_eq(actual, expected, "%s, not %s", actual, expected);
}

Test(kernel_symbols, name_functions_by_their_best_alias_and_nothing_else)
{
	struct kernel_symbols *symbols = kernel_symbols_new(".");

	set_kallsyms(IMAGE "garbage\n" LOADED);
	assert_symbol(symbols, 0xffffffff81000000, "kernel::startup_64+0");
	assert_symbol(symbols, 0xffffffff81000108, UNNAMED);
	assert_symbol(symbols, 0xffffffff81000111, "kernel::schedule+1");
	assert_symbol(symbols, 0xffffffff81000200, "kernel::__x64_sys_getpid+0");
	assert_symbol(symbols, 0xffffffff81000300, "kernel::memcpy+0");
	assert_symbol(symbols, 0xffffffff810004ff, "kernel::tcp_ack+255");
	assert_symbol(symbols, 0xffffffff81000500, UNNAMED);
	assert_symbol(symbols, 0xffffffff82000000, UNNAMED);
	assert_symbol(symbols, 0xffffffffc00010ff, "xfs::xfs_read+255");
	assert_symbol(symbols, 0xffffffffc0001200, UNNAMED);
	assert_symbol(symbols, 0xffffffffc0200010, "bpf::bpf_prog_0123_filter+16");
	assert_symbol(symbols, 0xffffffffc0300000, UNNAMED);
	assert_symbol(symbols, 0x1000, UNNAMED);
	cr_assert_not(kernel_symbols_hidden(symbols));
	kernel_symbols_free(symbols);
}

Test(kernel_symbols, follow_modules_when_told)
{
	struct kernel_symbols *symbols = kernel_symbols_new(".");

	set_kallsyms(IMAGE LOADED);
	assert_symbol(symbols, 0xffffffffc0001000, "xfs::xfs_read+0");
	set_kallsyms(IMAGE "ffffffffc0001000 t nf_hook\t[nf_tables]\n");
	assert_symbol(symbols, 0xffffffffc0001000, "xfs::xfs_read+0");
	kernel_symbols_invalidate(symbols);
	assert_symbol(symbols, 0xffffffffc0001000, "nf_tables::nf_hook+0");
	assert_symbol(symbols, 0xffffffffc0200000, UNNAMED);
	assert_symbol(symbols, 0xffffffff81000110, "kernel::schedule+0");
	kernel_symbols_free(symbols);
}

Test(kernel_symbols, may_be_hidden_for_a_while)
{
	struct kernel_symbols *symbols = kernel_symbols_new(".");

	set_kallsyms("0000000000000000 T _stext\n0000000000000000 T schedule\n");
	assert_symbol(symbols, 0xffffffff81000110, UNNAMED);
	cr_assert(kernel_symbols_hidden(symbols));
	set_kallsyms(IMAGE);
	kernel_symbols_invalidate(symbols);
	assert_symbol(symbols, 0xffffffff81000110, "kernel::schedule+0");
	cr_assert_not(kernel_symbols_hidden(symbols));
	kernel_symbols_free(symbols);
}

Test(kernel_symbols, of_the_running_kernel)
{
	uint64_t addr = shell_number("grep ' T schedule$' /proc/kallsyms || echo 0");

	if (!addr)
		cr_skip_test("needs the addresses in /proc/kallsyms");

	struct kernel_symbols *symbols = kernel_symbols_new("/proc");

	assert_symbol(symbols, addr + 5, "kernel::schedule+5");
	kernel_symbols_free(symbols);
}

/* Loads "return 0", attached to nothing, and gives the address of its code; or 0. */
static uint64_t load_program(void)
{
	const struct bpf_insn code[] = {{.code = BPF_ALU64 | BPF_MOV},
					{.code = BPF_JMP | BPF_EXIT}};
	union bpf_attr attr;

	memset(&attr, 0, sizeof(attr));
	attr.prog_type = BPF_PROG_TYPE_SOCKET_FILTER;
	attr.insns = (uintptr_t)code;
	attr.insn_cnt = G_N_ELEMENTS(code);
	attr.license = (uintptr_t) "Dual BSD/GPL";
	g_snprintf(attr.prog_name, sizeof(attr.prog_name), "t%08x", g_random_int());
	if (syscall(SYS_bpf, BPF_PROG_LOAD, &attr, sizeof(attr)) < 0)
		return 0;
	return shell_number("grep 'bpf_prog_.*_%s' /proc/kallsyms || echo 0", attr.prog_name);
}

Test(kernel_symbols, of_a_bpf_program_end_where_its_code_does)
{
	require_root();

	uint64_t addr = load_program();
	struct kernel_symbol symbol;

	if (!addr)
		cr_skip_test("needs BPF programs that are compiled, and listed in /proc/kallsyms");

	struct kernel_symbols *symbols = kernel_symbols_new("/proc");

	cr_assert(kernel_symbols_find(symbols, addr + 4, &symbol));
	cr_assert_str_eq(symbol.module, "bpf");
	cr_assert_eq(symbol.start_addr, addr);
	cr_assert(!kernel_symbols_find(symbols, addr + 48, &symbol) || symbol.start_addr != addr);
	kernel_symbols_free(symbols);
}
