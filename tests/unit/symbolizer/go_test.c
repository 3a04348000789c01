#include "symbolizer/worker/go/go_rules.h"
#include "tests/unit/symbolizer/support.h"

SCRATCH_SUITE(go);

enum {
	ROUNDS = 300,
	MAX_FRAMES = 4,
};

static void build_program(void)
{
	require_tools("go");
	shell("printf 'package main\\n//go:noinline\\nfunc work() { println() }\\n"
	      "func main() { work() }' > main.go; "
	      "GOCACHE=$PWD/cache GOPATH=$PWD/go go build -o app main.go; strip -o bare app");
}

static GBytes *read_program(size_t *table_offset, size_t *table_size)
{
	char *contents;
	size_t size;

	cr_assert(g_file_get_contents("bare", &contents, &size, NULL));

	GBytes *bytes = g_bytes_new_take(contents, size);
	g_autoptr(elf_file) file = elf_file_from_bytes(bytes);
	const struct elf_section *section = elf_file_section(file, ".gopclntab");

	*table_offset = section->header.sh_offset;
	*table_size = section->header.sh_size;
	return bytes;
}

Test(go, an_unknown_version_falls_back_on_symbols_and_frame_pointers)
{
	size_t offset, size;

	build_program();
	g_bytes_unref(read_program(&offset, &size));

	uint64_t work = address_of("app", "main.work");
	g_autoptr(subject) self = subject_new("bare");

	assert_chain(self, work, "main.work main.go:3");
	shell("for f in app bare; do cp $f new-$f; "
	      "printf '\\342' | dd of=new-$f bs=1 seek=%zu conv=notrunc 2>/dev/null; done",
	      offset);
	subject_switch(self, "new-bare");
	assert_chain(self, work, UNNAMED);
	cr_assert(layout_of(self)->keeps_frame_pointers);
	subject_switch(self, "new-app");
	cr_assert_str_eq(symbol_at(self, work)->frames[0].function, "main.work");
}

/* Returns whether there was a table. */
static bool use_table(const struct elf_file *file, GRand *random)
{
	struct go_table *table = go_file_read_table(file);
	struct table_builder *builder = table_builder_new();
	struct symbol_frame frames[MAX_FRAMES];
	struct go_function function;
	bool found = table;

	for (uint32_t i = 0; table && i < go_table_count(table); i++) {
		if (!go_table_function(table, i, &function))
			continue;
		go_rules_add(file, table, &function, builder);

		uint64_t elf_vaddr = function.low_vaddr + g_rand_int_range(random, 0, 256);
		size_t count = go_table_find(table, elf_vaddr, &function)
				       ? go_function_frames(table, &function, elf_vaddr, frames,
							    MAX_FRAMES)
				       : 0;

		while (count--)
			if (!strlen(frames[count].function))
				cr_assert_fail("an empty name at %#lx", elf_vaddr);
	}
	table_builder_free(builder);
	go_table_free(table);
	return found;
}

/* The sanitizers are the judge. Odd rounds damage the header, and even ones all the rest. */
Test(go, survives_a_damaged_table)
{
	size_t offset, size, n_usable = 0;

	build_program();

	g_autoptr(GBytes) pristine = read_program(&offset, &size);
	g_autoptr(GRand) random = g_rand_new_with_seed(1);

	for (int round = 0; round < ROUNDS; round++) {
		size_t length = g_bytes_get_size(pristine);
		uint8_t *copy = g_memdup2(g_bytes_get_data(pristine, NULL), length);
		int32_t span =
			round % 2 ? 72 : (int32_t)(round % 4 ? size : length - offset - 4096);

		for (int i = round % 2 ? 1 : 1 << round % 13; i > 0; i--)
			copy[offset + g_rand_int_range(random, 0, span)] = g_rand_int(random);

		g_autoptr(GBytes) bytes = g_bytes_new_take(copy, length);
		g_autoptr(elf_file) file = elf_file_from_bytes(bytes);

		n_usable += use_table(file, random);
	}
	cr_assert(n_usable > ROUNDS / 10 && n_usable < ROUNDS, "%zu were usable", n_usable);
}
