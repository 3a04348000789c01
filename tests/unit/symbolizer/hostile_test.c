#include "symbolizer/protocol.h"
#include "tests/unit/symbolizer/support.h"

SCRATCH_SUITE(hostile);

static uint64_t n_restarts(const struct subject *self)
{
	return symbolizer_get_stats(self->symbolizer).worker_restarts;
}

static void feed(struct subject *self, const char *bytes, size_t size, uint64_t probe)
{
	cr_assert(g_file_set_contents_full("damaged", bytes, size, G_FILE_SET_CONTENTS_CONSISTENT,
					   0644, NULL));
	subject_switch(self, "damaged");
	layout_of(self);
	symbol_at(self, probe);
	symbolizer_forget(self->symbolizer, self->file.id);
}

Test(hostile, what_is_not_elf_is_an_error)
{
	shell("echo text > app");

	g_autoptr(subject) self = subject_new("app");
	g_autoptr(GError) error = NULL;

	cr_assert_null(symbolizer_read_layout(self->symbolizer, &self->file, &error));
	cr_assert(g_error_matches(error, SYMBOLIZER_ERROR, SYMBOLIZER_ERROR_BAD_FILE));
	cr_assert_null(symbol_at(self, 0));
	cr_assert_eq(n_restarts(self), 0);
}

/* The worker may die, but these should not make it: that would hide what a sanitizer finds. */
Test(hostile, cut_and_corrupt_files_leave_the_worker_standing)
{
	uint64_t probe = build_sample("gcc -g -Wl,-z,noseparate-code,-z,norelro");
	g_autoptr(subject) self = subject_new("app");
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	g_autofree char *image = NULL;
	size_t size;

	cr_assert(g_file_get_contents("app", &image, &size, NULL));
	for (size_t length = 0; length < size; length += 197)
		feed(self, image, length, probe);
	for (int round = 0; round < 400; round++) {
		g_autofree char *copy = g_memdup2(image, size);

		for (int i = 0; i < 1 + round % 50; i++)
			copy[g_rand_int_range(random, 0, size)] = (char)g_rand_int(random);
		feed(self, copy, size, probe);
	}
	subject_switch(self, "app");
	assert_chain(self, probe, FULL_CHAIN);
	cr_assert_eq(n_restarts(self), 0);
}

Test(hostile, a_compression_bomb_costs_only_the_dwarf)
{
	uint64_t probe = build_sample("gcc -g");

	shell("objcopy --dump-section .debug_str=strings app; truncate -s 40M strings; "
	      "objcopy --update-section .debug_str=strings app; "
	      "objcopy --compress-debug-sections=zstd app");

	g_autoptr(subject) roomy = subject_new("app");
	g_autoptr(subject) tight = subject_new_with(
		"app", (struct symbolizer_options){.memory_limit_bytes = 32 << 20});

	assert_chain(roomy, probe, FULL_CHAIN);
	assert_chain(tight, probe, SYMBOL_ONLY);
	cr_assert_eq(tight->batch->source, SYMBOL_SOURCE_SYMTAB);
	cr_assert_eq(n_restarts(tight), 0);
}

Test(hostile, a_bomb_for_mini_debug_info_is_ignored)
{
	require_tools("xz");

	uint64_t probe = build_sample("gcc");

	shell("truncate -s 40M mini; xz -0 mini; objcopy -S --add-section .gnu_debugdata=mini.xz "
	      "app");

	g_autoptr(subject) self = subject_new_with(
		"app", (struct symbolizer_options){.memory_limit_bytes = 32 << 20});

	assert_chain(self, probe, UNNAMED);
	cr_assert_eq(n_restarts(self), 0);
}

Test(hostile, dwarf_that_exhausts_the_worker_is_done_without)
{
	/* Millions of empty units, for each of which libdw allocates. */
	uint64_t probe = build_sample("gcc -g");

	shell("printf '\\10\\0\\0\\0\\4\\0\\0\\0\\0\\0\\10\\0' > units; "
	      "for i in $(seq 20); do cat units units > twice; mv twice units; done; "
	      "objcopy --dump-section .debug_info=info app; cat units >> info; "
	      "objcopy --update-section .debug_info=info app bloated");

	g_autoptr(subject) self = subject_new_with(
		"bloated", (struct symbolizer_options){.memory_limit_bytes = 32 << 20});

	assert_chain(self, probe, SYMBOL_ONLY);
	assert_chain(self, probe, SYMBOL_ONLY);
	cr_assert_eq(n_restarts(self), 1);
	subject_switch(self, "app");
	assert_chain(self, probe, FULL_CHAIN);
}

Test(hostile, cyclic_dwarf_leaves_the_symbol)
{
	shell("gcc -nostdlib -static '" FIXTURES "/cyclic_x86_64.s' -o app");

	g_autoptr(subject) self = subject_new("app");

	assert_chain(self, address_of("app", "_start"), UNNAMED " < _start");
	cr_assert_eq(n_restarts(self), 0);
}

Test(hostile, a_file_truncated_while_mapped_costs_only_its_names)
{
	uint64_t probe = build_sample("gcc -g");

	shell("cp app victim");

	g_autoptr(subject) self = subject_new("victim");

	assert_chain(self, probe, FULL_CHAIN);
	shell("truncate -s 0 victim");
	assert_chain(self, probe, "failed");
	cr_assert_eq(n_restarts(self), 1);
	subject_switch(self, "app");
	assert_chain(self, probe, FULL_CHAIN);
}

Test(hostile, an_endless_name_is_cut)
{
	g_autofree char *name = g_strnfill(20000, 'x');
	uint64_t probe = build_sample("gcc");

	shell("objcopy --redefine-sym outer=%s app", name);

	g_autoptr(subject) self = subject_new("app");

	cr_assert_eq(strlen(chain_at(self, probe)), WIRE_MAX_STRING);
}
