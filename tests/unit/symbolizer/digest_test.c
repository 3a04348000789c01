/* A trim has the worker digest compressed DWARF, and give back the DIEs. No name may change. */
#include "symbolizer/probes.h"
#include "tests/unit/symbolizer/support.h"

#include <inttypes.h>

#define KEEP_MS 600000
#define N_DAMAGED_FILES 100

SCRATCH_SUITE(digest);

/* The compressed file's DIEs are whole pages, so they do go. */
static uint64_t build_compressed(const char *method)
{
	uint64_t probe;

	shell("seq -f 'struct s%%g { int a; long b; };' 2000 >types.h");
	probe = build_sample("gcc -g -fno-eliminate-unused-debug-types -include types.h");
	shell("objcopy --compress-debug-sections=%s app", method);
	return probe;
}

Test(digest, keeps_inlined_calls_and_their_files)
{
	static const char *const methods[] = {"zlib", "zlib-gnu", "zstd"};

	for (size_t i = 0; i < G_N_ELEMENTS(methods); i++) {
		uint64_t probe = build_compressed(methods[i]);
		g_autoptr(subject) self = subject_new("app");

		cr_assert(symbol_at(self, 0));
		symbolizer_trim(self->symbolizer, KEEP_MS);
		assert_chain(self, probe, FULL_CHAIN);
		cr_assert(g_str_has_suffix(self->batch->symbols->frames[0].decl_file, "/sample.c"));
	}
}

Test(digest, is_undone_to_list_inlined_functions)
{
	uint64_t probe = build_compressed("zlib");
	g_autoptr(subject) self = subject_new("app");
	struct probe_query query = {.globs = (const char *[]){"innermost", NULL},
				    .max_functions = 1};

	assert_chain(self, probe, FULL_CHAIN);
	symbolizer_trim(self->symbolizer, KEEP_MS);

	struct probe_list *list =
		symbolizer_find_probes(self->symbolizer, &self->file, &query, NULL);

	cr_assert(list && list->n_functions == 1);
	cr_assert(strstr(list->functions->refusal, "only inlined"));
	probe_list_free(list);
	assert_chain(self, probe, FULL_CHAIN);
}

/* Makes ./damaged: ./app with a few random bytes in one section, and then compressed. */
static void damage_section(const char *section, GRand *random)
{
	g_autofree char *bytes = NULL;
	size_t size;

	shell("objcopy --dump-section %s=section app", section);
	cr_assert(g_file_get_contents("section", &bytes, &size, NULL));
	for (int n_left = g_rand_int_range(random, 1, 4); n_left; n_left--)
		bytes[g_rand_int_range(random, 0, size)] = (char)g_rand_int(random);
	cr_assert(g_file_set_contents("section", bytes, size, NULL));
	shell("objcopy --update-section %s=section app plain; rm -f damaged; "
	      "objcopy --compress-debug-sections=zlib plain damaged",
	      section);
}

Test(digest, changes_no_name_in_a_damaged_file)
{
	uint64_t probe = build_sample("gcc -g");
	g_autoptr(subject) self = subject_new("app");
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	unsigned int n_spoiled = 0;

	for (int round = 0; round < N_DAMAGED_FILES; round++) {
		damage_section(round % 2 ? ".debug_info" : ".debug_line", random);
		subject_switch(self, "damaged");

		const char *before = chain_at(self, probe);

		symbolizer_trim(self->symbolizer, KEEP_MS);
		assert_chain(self, probe, before);
		symbolizer_forget(self->symbolizer, self->file.id);
		n_spoiled += strcmp(before, FULL_CHAIN) != 0;
	}
	cr_assert_gt(n_spoiled, 0);
	cr_assert_eq(symbolizer_get_stats(self->symbolizer).worker_restarts, 0);
}

/* Everything that is said of addresses all over libc's code; NULL without its DWARF. */
static char *describe_libc(struct subject *self, size_t n_addresses)
{
	const struct code_segment *text = layout_of(self)->segments;
	g_autofree struct symbol_request *requests = g_new0(struct symbol_request, n_addresses);

	for (size_t i = 0; i < n_addresses; i++)
		requests[i].elf_vaddr = text->elf_vaddr + text->size / n_addresses * i;

	struct symbol_batch *batch =
		symbolizer_name(self->symbolizer, &self->file, requests, n_addresses, NULL);
	GString *said = g_string_new(NULL);

	cr_assert(batch);
	for (const struct symbol *at = batch->symbols; at < batch->symbols + n_addresses; at++)
		for (const struct symbol_frame *f = at->frames; f < at->frames + at->n_frames; f++)
			g_string_append_printf(said, "%" PRIx64 " %s %s:%u %s\n",
					       at->function_vaddr, f->function ?: "", f->file ?: "",
					       f->line, f->decl_file ?: "");

	bool has_dwarf = batch->source == SYMBOL_SOURCE_DWARF;

	symbol_batch_free(batch);
	return g_string_free(said, !has_dwarf);
}

Test(digest, changes_no_name_in_libc)
{
	/* The lines go back after each batch, and only those of its units are restored. */
	static const size_t batches[] = {20, 20, 70, 5000};
	struct symbolizer_options options = {.debug_dirs =
						     (const char *[]){"/usr/lib/debug", NULL}};
	g_autoptr(subject) plain = subject_new_with(LIBC, options);
	g_autoptr(subject) digested = subject_new_with(LIBC, options);
	g_autofree char *first = describe_libc(plain, 1);

	if (!first)
		cr_skip_test("needs libc6-dbg");
	cr_assert(symbol_at(digested, 0));
	symbolizer_trim(digested->symbolizer, KEEP_MS);
	for (size_t i = 0; i < G_N_ELEMENTS(batches); i++) {
		g_autofree char *expected = describe_libc(plain, batches[i]);
		g_autofree char *actual = describe_libc(digested, batches[i]);

		cr_assert(g_strcmp0(actual, expected) == 0, "batch %zu", i);
	}
	cr_assert_eq(symbolizer_get_stats(digested->symbolizer).worker_restarts, 0);
}
