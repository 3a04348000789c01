/* Export and then import keep every total of a random profile, by thread, state and stack. */
#include "client/formats/formats.h"

#include <criterion/criterion.h>
#include <inttypes.h>

#define N_SEEDS 150
#define MAX_ENTRIES 60

/* What a format promises to keep. */
struct promise {
	const char *format;
	bool spelling; /* every character of a name */
	bool ids;      /* of processes and threads, and modules' names */
	bool inlines, lines;
	bool both_values; /* samples beside times */
	uint64_t unit_ns;
};

struct total {
	uint64_t samples, ns;
};

/* Their letters and digits alone tell them apart. */
static const char *const names[] = {
	"main",	      "std::map<int, char>::at(int const&) const",
	"a;b",	      "</script>",
	"=cmd()",     "\x1b[31mred",
	"two\nlines", " padded ",
	"#hash",      "quote\"d\\",
	"λ→x",	      "bad\xff",
	"[blocked]",  "k_[k]",
	"sum 12",     "_ZN3foo3barEv",
	"app+0x1f40",
};

static const char *random_name(GRand *random)
{
	return names[g_rand_int_range(random, 0, G_N_ELEMENTS(names))];
}

static uint64_t random_value(GRand *random)
{
	uint64_t bits = (uint64_t)g_rand_int(random) << 32 | g_rand_int(random);

	/* Up to 2^56, which is past what a double holds, while the sum still fits. */
	return 1 + (bits >> g_rand_int_range(random, 8, 60));
}

static uint32_t push_random_frames(struct profile *profile, GRand *random, uint32_t stack,
				   const char *module, enum function_kind kind)
{
	int depth = g_rand_int_range(random, 0, 4);

	for (int i = 0; i < depth; i++) {
		struct profile_function function = {
			.name = random_name(random),
			.module = profile_intern_module(profile, &(struct profile_module){module}),
			.kind = kind,
		};
		struct profile_frame frame = {
			.function = profile_intern_function(profile, &function),
			.inlined = i > 0 && kind == FUNCTION_NATIVE && g_rand_boolean(random),
			.file = g_rand_boolean(random) ? "a.c" : "dir/b h.h",
			.line = g_rand_int_range(random, 1, 4),
			.elf_vaddr = kind == FUNCTION_NATIVE ? g_rand_int_range(random, 0, 3) : 0,
		};

		stack = profile_intern_stack(profile, stack, profile_intern_frame(profile, &frame));
	}
	return stack;
}

static uint32_t random_stack(struct profile *profile, GRand *random)
{
	static const char *const markers[] = {MARKER_TRUNCATED, MARKER_UNSAMPLED,
					      MARKER_UNAVAILABLE};
	size_t marker = g_rand_int_range(random, 0, 12);
	uint32_t stack = STACK_EMPTY;

	if (marker < G_N_ELEMENTS(markers))
		stack = profile_intern_stack(profile, stack,
					     profile_intern_marker(profile, markers[marker]));
	stack = push_random_frames(profile, random, stack, "app", FUNCTION_NATIVE);
	if (g_rand_boolean(random))
		stack = push_random_frames(profile, random, stack, "", FUNCTION_JIT);
	if (g_rand_boolean(random))
		stack = push_random_frames(profile, random, stack, "libc.so.6", FUNCTION_NATIVE);
	if (g_rand_boolean(random))
		stack = push_random_frames(profile, random, stack, "kernel", FUNCTION_KERNEL);
	return stack;
}

static struct profile *random_profile(uint32_t seed)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(seed);
	struct profile *profile = profile_new();
	struct profile_info info = {.counts_only = seed % 5 == 0};
	int n_processes = g_rand_int_range(random, 1, 4),
	    n_threads = g_rand_int_range(random, 1, 8);
	uint32_t stack = STACK_EMPTY;

	for (int i = 0; i < n_processes; i++)
		profile_add_process(profile, &(struct profile_process){
						     .pid = 100 + i, .comm = random_name(random)});
	for (int i = 0; i < n_threads; i++)
		profile_add_thread(profile, &(struct profile_thread){i % n_processes, 200 + i,
								     random_name(random)});
	for (int i = g_rand_int_range(random, 1, MAX_ENTRIES); i > 0; i--) {
		struct profile_entry entry = {g_rand_int_range(random, 0, n_threads)};

		entry.stack = stack = i % 3 ? random_stack(profile, random) : stack;
		entry.state = g_rand_int_range(random, 0, N_THREAD_STATES);
		entry.samples =
			1 + random_value(random) / 1024; /* within the limit of folded stacks */
		entry.ns = info.counts_only ? 0 : 1000 + random_value(random);
		profile_add_entry(profile, &entry);
	}
	profile_set_info(profile, &info);
	profile_count_quality(profile);
	return profile;
}

static void append_name(GString *key, const char *name, const struct promise *promise)
{
	g_string_append_c(key, '|');
	for (const char *at = name; *at; at++) {
		if (!promise->spelling && g_str_has_prefix(at, "\\x"))
			at += 3;
		else if (promise->spelling || g_ascii_isalnum(*at))
			g_string_append_c(key, *at);
	}
}

static char *describe(const struct profile *profile, const struct profile_entry *entry,
		      const struct promise *promise)
{
	const struct profile_thread *thread = &profile_threads(profile, NULL)[entry->thread];
	const struct profile_process *process = &profile_processes(profile, NULL)[thread->process];
	const struct profile_stack *stacks = profile_stacks(profile, NULL);
	GString *key = g_string_new(thread_state_name(entry->state));

	append_name(key, thread->name, promise);
	if (promise->ids)
		g_string_append_printf(key, " %u %s %u", thread->tid, process->comm, process->pid);
	for (uint32_t at = entry->stack; at != STACK_EMPTY; at = stacks[at].caller) {
		const struct profile_frame *frame =
			&profile_frames(profile, NULL)[stacks[at].frame];
		const struct profile_function *function =
			&profile_functions(profile, NULL)[frame->function];

		append_name(key, function->name, promise);
		g_string_append_printf(key, " kind %d", function->kind);
		if (promise->ids)
			append_name(key, profile_modules(profile, NULL)[function->module].name,
				    promise);
		if (promise->inlines && frame->inlined)
			g_string_append(key, " inlined");
		if (promise->lines && frame->line)
			g_string_append_printf(key, " %s:%u", frame->file, frame->line);
	}
	return g_string_free(key, false);
}

/* The key "" has the sum of all the others. */
static GHashTable *sum_entries(const struct profile *profile, const struct promise *promise)
{
	GHashTable *totals = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	uint32_t n_entries;
	const struct profile_entry *entries = profile_entries(profile, &n_entries);

	for (uint32_t i = 0; i < 2 * n_entries; i++) {
		g_autofree char *key =
			i % 2 ? describe(profile, &entries[i / 2], promise) : g_strdup("");
		struct total *total = g_hash_table_lookup(totals, key);

		if (!total)
			g_hash_table_insert(totals, g_strdup(key), total = g_new0(struct total, 1));
		total->samples += entries[i / 2].samples;
		total->ns += entries[i / 2].ns;
	}
	return totals;
}

static struct profile *export_and_import(const struct profile *profile, const char *format)
{
	bool counts = profile_get_info(profile)->counts_only;
	/* Folded stacks alone do not say what their unit is. */
	struct format_options options = {.weight = !g_str_equal(format, "folded") ? WEIGHT_AUTO
						   : counts			  ? WEIGHT_SAMPLES
							    : WEIGHT_MICROSECONDS};
	g_autoptr(GError) error = NULL;
	g_autofree char *warning = NULL;
	char *bytes;
	size_t size;
	FILE *out = open_memstream(&bytes, &size);

	cr_assert(exporter_find(format, NULL)->write(profile, &options, out, NULL));
	fclose(out);

	g_autoptr(GBytes) file = g_bytes_new_take(bytes, size);
	struct profile *imported = profile_import(file, "file", &options, &warning, &error);

	cr_assert_not_null(imported, "%s", error ? error->message : "");
	cr_expect(!warning || g_str_equal(format, "folded"), "%s", warning);
	cr_expect_eq(profile_get_info(imported)->counts_only, counts);
	return imported;
}

static void check_seed(const struct promise *promise, uint32_t seed)
{
	g_autoptr(profile_t) original = random_profile(seed);
	g_autoptr(profile_t) imported = export_and_import(original, promise->format);
	g_autoptr(GHashTable) before = sum_entries(original, promise);
	g_autoptr(GHashTable) after = sum_entries(imported, promise);
	bool has_samples = promise->both_values || profile_get_info(original)->counts_only;
	GHashTableIter rows;
	void *key, *value;

	cr_assert_eq(g_hash_table_size(before), g_hash_table_size(after), "seed %u", seed);
	for (g_hash_table_iter_init(&rows, before); g_hash_table_iter_next(&rows, &key, &value);) {
		const struct total *was = value, *is = g_hash_table_lookup(after, key);

		cr_assert_not_null(is, "seed %u lost %s", seed, (char *)key);
		if (MAX(was->ns, is->ns) - MIN(was->ns, is->ns) >= promise->unit_ns ||
		    is->samples != (has_samples ? was->samples : 0))
			cr_assert_fail("seed %u, '%s': %" PRIu64 " samples and %" PRIu64
				       " ns became %" PRIu64 " and %" PRIu64,
				       seed, (char *)key, was->samples, was->ns, is->samples,
				       is->ns);
	}
}

static void check(struct promise promise)
{
	for (uint32_t seed = 1; seed <= N_SEEDS; seed++)
		check_seed(&promise, seed);
}

Test(round_trip, profd)
{
	check((struct promise){"profd", .spelling = true, .ids = true, .inlines = true,
			       .lines = true, .both_values = true, .unit_ns = 1});
}

Test(round_trip, pprof)
{
	check((struct promise){"pprof", .spelling = true, .ids = true, .inlines = true,
			       .lines = true, .both_values = true, .unit_ns = 1});
}

Test(round_trip, speedscope)
{
	check((struct promise){"speedscope", .spelling = true, .ids = true, .unit_ns = 1});
}

Test(round_trip, folded)
{
	check((struct promise){"folded", .inlines = true, .unit_ns = 1000});
}
