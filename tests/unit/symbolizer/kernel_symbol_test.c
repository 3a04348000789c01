#include "symbolizer/kernel_symbol.h"

#include <criterion/criterion.h>
#include <glib.h>

static void assert_parses(const char *text, const char *name, const char *module, uint64_t offset)
{
	g_autofree char *copy = g_strdup(text);
	struct kernel_symbol symbol;

	cr_assert(kernel_symbol_parse(copy, &symbol));
	cr_assert_str_eq(symbol.name, name);
	cr_assert_str_eq(symbol.module, module);
	cr_assert_eq(symbol.offset, offset);
}

Test(kernel_symbol, names_functions_and_their_modules)
{
	assert_parses("vfs_read+0x1a/0x300", "vfs_read", "kernel", 0x1a);
	assert_parses("tcp_ack.isra.0+0x0/0x10", "tcp_ack", "kernel", 0);
	assert_parses("__pfx_schedule+0xf/0x10", "schedule", "kernel", 0xf);
	assert_parses("xfs_iget+0x5/0x90 [xfs]", "xfs_iget", "xfs", 5);
	assert_parses("bpf_prog_6deef7357e7b4530_f+0x9/0x40", "bpf_prog_6deef7357e7b4530_f", "bpf",
		      9);
}

Test(kernel_symbol, a_bare_address_has_no_name)
{
	char address[] = "0xffffffffc0001000", nothing[] = "";
	struct kernel_symbol symbol;

	cr_assert_not(kernel_symbol_parse(address, &symbol));
	cr_assert_not(kernel_symbol_parse(nothing, &symbol));
}
