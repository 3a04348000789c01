#include "symbolizer/channel.h"
#include "symbolizer/replies.h"
#include "tests/unit/symbolizer/support.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#define LIBSTDCXX "/usr/lib/x86_64-linux-gnu/libstdc++.so.6"

SCRATCH_SUITE(probes);

enum {
	CONDITION_NOT_EQUAL = 5,
	PATIENT_MS = 120000,
};

static struct probe_list *find_some(struct subject *self, const char *glob, size_t limit)
{
	g_autoptr(GError) error = NULL;
	struct probe_query query = {(const char *[]){glob, NULL}, "app", limit};
	struct probe_list *list =
		symbolizer_find_probes(self->symbolizer, &self->file, &query, &error);

	cr_assert(list, "%s", error ? error->message : "");
	return list;
}

static struct probe_list *find_one(struct subject *self, const char *glob)
{
	struct probe_list *list = find_some(self, glob, PROBE_MAX_FUNCTIONS);

	cr_assert_eq(list->n_functions, 1, "%zu functions match %s", list->n_functions, glob);
	return list;
}

static size_t count_matches(struct subject *self, const char *glob)
{
	g_autoptr(probe_list) list = find_some(self, glob, PROBE_MAX_FUNCTIONS);

	return list->n_matches;
}

static void assert_refused(struct subject *self, const char *glob, const char *words)
{
	g_autoptr(probe_list) list = find_some(self, glob, PROBE_MAX_FUNCTIONS);

	cr_assert(list->n_functions, "nothing matches %s", glob);
	for (size_t i = 0; i < list->n_functions; i++) {
		const char *refusal = list->functions[i].refusal ?: "accepted";

		cr_assert(strstr(refusal, words), "%s: %s", glob, refusal);
		cr_assert_eq(list->functions[i].n_exits, 0);
	}
}

static uint64_t vaddr_of(struct subject *self, uint64_t file_offset)
{
	const struct code_layout *layout = self->layout ?: layout_of(self);

	for (size_t i = 0; i < layout->n_segments; i++)
		if (file_offset - layout->segments[i].file_offset < layout->segments[i].size)
			return file_offset - layout->segments[i].file_offset +
			       layout->segments[i].elf_vaddr;
	return 0;
}

static struct subject *build_assembly(void)
{
	require_tools("gcc nm strip");
	shell("gcc -shared -nostdlib -Wl,-Bsymbolic,-Ttext-segment=0x200000 -o app " FIXTURES
	      "/exits_x86_64.s; "
	      "strip -o bare app");
	return subject_new("app");
}

/* @kinds has an r or a t for each exit. The fixture's labels say where they are. */
static struct probe_list *assert_sites(struct subject *self, const char *name, const char *kinds)
{
	struct probe_list *list = find_one(self, name);
	const struct probe_function *function = list->functions;
	g_autofree char *entry = g_strconcat(name, "_in", NULL);

	cr_assert_null(function->refusal, "%s: %s", name, function->refusal);
	cr_assert_eq(vaddr_of(self, function->entry.file_offset), address_of("app", entry), "%s",
		     entry);
	cr_assert_eq(function->n_exits, strlen(kinds), "%s has %zu exits", name, function->n_exits);
	for (size_t i = 0; i < function->n_exits; i++) {
		g_autofree char *label = g_strdup_printf("%s_out%zu", name, i + 1);
		const struct probe_site *site = &function->exits[i];

		cr_assert_eq(vaddr_of(self, site->file_offset), address_of("app", label), "%s",
			     label);
		cr_assert_eq(site->kind, kinds[i] == 'r' ? PROBE_RETURN : PROBE_TAIL_JUMP, "%s",
			     label);
	}
	cr_assert_eq(function->loops_to_entry, strcmp(name, "loops") == 0, "%s", name);
	return list;
}

Test(probes, every_kind_of_exit_is_found_with_or_without_symbols)
{
	static const char *const expected[][2] = {
		{"only_ret", "r"}, {"switches", "rt"}, {"split", "rr"},	 {"loops", "r"},
		{"recurs", "tr"},  {"locked", "r"},    {"computed", "t"}};
	g_autoptr(subject) self = build_assembly();
	g_autoptr(probe_list) marked = assert_sites(self, "marked", "r");
	g_autoptr(probe_list) tails = assert_sites(self, "tails", "tttt");

	cr_assert_eq(marked->functions->entry.stack_bytes, 24);
	cr_assert(marked->functions->entry.is_emulated);
	cr_assert_not(marked->functions->exits[0].is_emulated);
	cr_assert_eq(tails->functions->exits[0].condition, CONDITION_NOT_EQUAL);
	cr_assert_eq(tails->functions->exits[1].condition, PROBE_ALWAYS);
	for (int is_stripped = 0; is_stripped <= 1; is_stripped++) {
		for (size_t i = 0; i < G_N_ELEMENTS(expected); i++)
			probe_list_free(assert_sites(self, expected[i][0], expected[i][1]));
		subject_switch(self, "bare");
	}
}

Test(probes, doubtful_code_is_refused_with_the_reason)
{
	static const char *const expected[][2] = {
		{"bad_middle", "middle of an instruction"},
		{"bad_data", "data among its code"},
		{"bad_stray", "nothing leads to"},
		{"bad_opcode", "unknown instruction"},
		{"bad_endless", "never returns"},
		{"bad_stack", "switches stacks"},
		{"bad_frame", "frame still on the stack"},
		{"bad_goto", "may or may not leave"},
		{"bad_prefix", "cannot probe its exit"},
		{"bad_first", "first instruction"},
		{"bad_open_end", "into the next function"},
		{"bad_no_size", "no size"},
		{"bad_size", "disagree"},
		{"bad_no_rules", "no unwind rules"},
	};
	g_autoptr(subject) self = build_assembly();

	for (size_t i = 0; i < G_N_ELEMENTS(expected); i++)
		assert_refused(self, expected[i][0], expected[i][1]);
	shell("printf '.globl f\\n.type f,@function\\nf: ret\\n.size f,1\\n' | as --32 -o f.o; "
	      "ld -m elf_i386 -shared -o narrow f.o");
	subject_switch(self, "narrow");
	assert_refused(self, "f", "not x86-64");
	subject_switch(self, LIBC);
	assert_refused(self, "strlen", "IFUNC");
	assert_refused(self, "vfork", "returns twice");
	assert_refused(self, "_setjmp", "returns twice");
	assert_refused(self, "swapcontext", "switches stacks");
}

Test(probes, usdt_notes_give_offsets_and_arguments)
{
	static const struct usdt_argument expected[] = {
		{0, USDT_REGISTER, 8, false, UNWIND_R12, 24},
		{-20, USDT_MEMORY, 4, true, UNWIND_RBP, 32},
		{-7, USDT_CONSTANT, 4, true, 0, 80},
		{0, USDT_REGISTER, 1, false, UNWIND_RSI, 104},
		{0, USDT_UNKNOWN, 8, false, 0, 80},
		{0, USDT_UNKNOWN, 8, false, 0, 80},
	};
	g_autoptr(subject) self = build_assembly();
	g_autoptr(usdt_list) list = symbolizer_find_usdt(self->symbolizer, &self->file, NULL);
	uint16_t semaphore = 0;

	cr_assert_eq(list->n_probes, 1);
	cr_assert_str_eq(list->probes->provider, "shop");
	cr_assert_str_eq(list->probes->name, "sale");
	cr_assert_eq(vaddr_of(self, list->probes->file_offset), address_of("app", "noted_at"));
	cr_assert_eq(pread(self->file.fd, &semaphore, 2, list->probes->semaphore_offset), 2);
	cr_assert_eq(semaphore, 0x5a5a);
	cr_assert_eq(list->probes->n_arguments, G_N_ELEMENTS(expected));
	cr_assert_arr_eq(list->probes->arguments, expected, sizeof(expected));
}

static void check_compiler(const char *compiler)
{
	shell("%s -O2 -g -o app " FIXTURES "/traced.cpp", compiler);

	g_autoptr(subject) self = subject_new("app");
	g_autoptr(probe_list) cut = find_some(self, "shop::price", 1);
	g_autoptr(probe_list) overloads = find_some(self, "app::shop::p?ice", 2);
	g_autoptr(probe_list) thrower = find_one(self, "shop::price(int)");
	g_autoptr(probe_list) both = find_one(self, "shop::both");
	g_autoptr(probe_list) choose = find_one(self, "choose");
	size_t n_tail_jumps = 0;

	cr_assert(cut->n_functions == 1 && cut->n_matches == 2);
	cr_assert_str_eq(overloads->functions[1].name, "shop::price(char const*)");
	cr_assert_str_eq(thrower->functions->name, "shop::price");
	cr_assert(thrower->functions->n_exits && !thrower->functions->is_also_inlined);
	cr_assert(both->functions->is_also_inlined, "%s", compiler);
	assert_refused(self, "shop::vanished", "only inlined");
	cr_assert_eq(count_matches(self, "_ZN4shop5priceEi"), 1);
	cr_assert_eq(count_matches(self, "*char*"), 0);
	cr_assert_eq(count_matches(self, "other::choose"), 0);
	cr_assert_eq(count_matches(self, "choose_again"), 1);
	cr_assert_eq(count_matches(self, "choose*"), 1, "%s", compiler);
	for (size_t i = 0; i < choose->functions->n_exits; i++)
		n_tail_jumps += choose->functions->exits[i].kind == PROBE_TAIL_JUMP;
	cr_assert_eq(n_tail_jumps, 1, "%s", compiler);
}

Test(probes, gcc_names_overloads_aliases_and_inlined_functions)
{
	require_tools("g++");
	check_compiler("g++ -fcf-protection");
	check_compiler("g++ -fno-pie -no-pie");
}

Test(probes, clang_names_overloads_aliases_and_inlined_functions)
{
	require_tools("clang++");
	check_compiler("clang++");
	check_compiler("clang++ -fno-pie -no-pie");
}

/* From each address that objdump starts an instruction at, to its kind; 'n' for none of ours. */
static GHashTable *disassemble(const char *path)
{
	GHashTable *kinds = g_hash_table_new(NULL, NULL);
	char line[64];

	shell("objdump -d --no-show-raw-insn %s | awk -F'\\t' '/^ +[0-9a-f]+:/ { print $1 "
	      "($2 ~ /^(repz |bnd )?ret/ ? \"r\" : $2 ~ /^(notrack |bnd )?j/ ? \"t\" : \"n\") }' > "
	      "code",
	      path);

	FILE *code = fopen("code", "r");

	cr_assert(code);
	while (fgets(line, sizeof(line), code)) {
		char *rest;
		uint64_t elf_vaddr = g_ascii_strtoull(line, &rest, 16);

		g_hash_table_insert(kinds, GSIZE_TO_POINTER(elf_vaddr), GINT_TO_POINTER(rest[1]));
	}
	fclose(code);
	return kinds;
}

static int look_up(GHashTable *table, uint64_t elf_vaddr)
{
	return GPOINTER_TO_INT(g_hash_table_lookup(table, GSIZE_TO_POINTER(elf_vaddr)));
}

/* @command prints a function's start and its end on each line. */
static GHashTable *read_sizes(const char *command)
{
	GHashTable *sizes = g_hash_table_new(NULL, NULL);
	g_autofree char *text = NULL;

	shell("%s > sizes", command);
	cr_assert(g_file_get_contents("sizes", &text, NULL, NULL));
	for (char *next = text; *next; next++) {
		uint64_t low = g_ascii_strtoull(next, &next, 16);
		uint64_t high = g_ascii_strtoull(next, &next, 16);

		g_hash_table_insert(sizes, GSIZE_TO_POINTER(low), GSIZE_TO_POINTER(high - low));
	}
	return sizes;
}

static bool agrees_with_objdump(struct subject *self, const struct probe_function *function,
				GHashTable *kinds, uint64_t size)
{
	bool agrees = size && look_up(kinds, vaddr_of(self, function->entry.file_offset));
	int n_missed = 0;

	for (uint64_t offset = 0; offset < size; offset++)
		n_missed += look_up(kinds, function->elf_vaddr + offset) == 'r';
	for (size_t i = 0; i < function->n_exits; i++) {
		uint64_t elf_vaddr = vaddr_of(self, function->exits[i].file_offset);
		bool is_return = function->exits[i].kind == PROBE_RETURN;

		agrees &= look_up(kinds, elf_vaddr) == (is_return ? 'r' : 't');
		n_missed -= is_return && elf_vaddr - function->elf_vaddr < size;
	}
	return agrees && n_missed == 0;
}

static void check_against_objdump(const char *path, const char *glob, const char *sizes_command)
{
	require_tools("objdump readelf awk");

	g_autofree char *from_rules = g_strdup_printf(
		"readelf -wNf %s | sed -n 's/.* FDE .*pc=\\(.*\\)\\.\\.\\(.*\\)/\\1 \\2/p'", path);
	g_autoptr(subject) self =
		subject_new_with(path, (struct symbolizer_options){.call_timeout_ms = PATIENT_MS});
	g_autoptr(probe_list) list = find_some(self, glob, PROBE_MAX_FUNCTIONS);
	g_autoptr(GHashTable) kinds = disassemble(path);
	g_autoptr(GHashTable) sizes = read_sizes(sizes_command ?: from_rules);
	size_t n_accepted = 0, n_real = 0;

	for (size_t i = 0; i < list->n_functions; i++) {
		const struct probe_function *function = &list->functions[i];

		n_real += function->elf_vaddr != 0;
		if (function->refusal)
			continue;
		n_accepted++;
		if (!agrees_with_objdump(self, function, kinds,
					 look_up(sizes, function->elf_vaddr)))
			cr_assert_fail("%s at %" PRIx64, function->name, function->elf_vaddr);
	}
	cr_assert(n_accepted > 20 && n_accepted > n_real * 0.85, "%zu of %zu", n_accepted, n_real);
}

Test(probes, libc_agrees_with_objdump)
{
	check_against_objdump(LIBC, "*", NULL);
}

/* PROFD_PROBES_SUBJECT names another file to check, such as node, which takes a minute. */
Test(probes, much_cxx_agrees_with_objdump)
{
	check_against_objdump(g_getenv("PROFD_PROBES_SUBJECT") ?: LIBSTDCXX, "*", NULL);
}

Test(probes, go_is_entered_after_its_stack_check)
{
	require_tools("go strip objdump");
	shell("printf 'package main\\nimport \"strconv\"\\nfunc small(n int) int { return n * n "
	      "}\\n"
	      "func deep(n int) int { if n == 0 { return 1 }; return deep(n-1) + small(n) }\\n"
	      "func main() { f, _ := strconv.ParseFloat(strconv.Quote(strconv.Itoa(deep(9))), 64); "
	      "println(strconv.FormatFloat(f, 103, -1, 64)) }' > main.go; "
	      "GOCACHE=$PWD/cache GOPATH=$PWD/go go build -o app main.go; strip -o bare app");

	g_autoptr(subject) self = subject_new("bare");
	g_autoptr(probe_list) deep = find_one(self, "main.deep");
	uint64_t check = shell_number("objdump --disassemble=main.deep app | grep -m1 jbe");

	cr_assert(deep->functions->is_go && !deep->functions->loops_to_entry);
	cr_assert_eq(deep->functions->n_exits, 2);
	cr_assert_gt(vaddr_of(self, deep->functions->entry.file_offset), check);
	assert_refused(self, "main.small", "only inlined");
	assert_refused(self, "runtime.mallocgc", "Go's runtime");
	assert_refused(self, "indexbytebody", "assembly");
	check_against_objdump("app", "strconv.*",
			      "nm -S app | grep ' [Tt] strconv' | while read low size rest; do "
			      "printf '%s %x\\n' $low $((0x$low + 0x$size)); done");
}

static bool accepts(struct probe_site entry, struct probe_site exit, uint32_t n_exits, size_t limit)
{
	g_autoptr(GByteArray) reply = g_byte_array_new();
	struct code_segment segment = {.file_offset = 100, .size = 200};
	struct wire_probes header = {.n_matches = 1, .n_functions = 1};
	struct wire_function function = {.entry = entry, .n_exits = n_exits};

	payload_add_u32(reply, 1);
	payload_add(reply, &segment, sizeof(segment));
	payload_add(reply, &header, sizeof(header));
	payload_add(reply, &function, sizeof(function));
	payload_add_string(reply, "f");
	payload_add_string(reply, "");
	payload_add(reply, &exit, sizeof(exit));
	for (guint size = 0; size < reply->len; size++)
		cr_assert_null(probe_list_decode(cursor_over(reply->data, size), limit, 250));

	g_autoptr(probe_list) list =
		probe_list_decode(cursor_over(reply->data, reply->len), limit, 250);

	return list;
}

Test(probes, a_reply_is_checked_before_it_is_believed)
{
	const struct probe_site entry = {100, 0, PROBE_ENTRY, PROBE_ALWAYS};
	const struct probe_site exit = {249, 0, PROBE_RETURN, PROBE_ALWAYS};
	const struct probe_site bad_exits[] = {
		{99, 0, PROBE_RETURN, PROBE_ALWAYS},
		{250, 0, PROBE_RETURN, PROBE_ALWAYS},
		{200, UINT32_MAX, PROBE_RETURN, PROBE_ALWAYS},
		{200, 0, PROBE_RETURN, CONDITION_NOT_EQUAL},
		{200, 0, PROBE_TAIL_JUMP, PROBE_ALWAYS + 1},
		{200, 0, PROBE_TAIL_JUMP + 1, PROBE_ALWAYS},
		entry,
	};

	cr_assert(accepts(entry, exit, 1, 1));
	cr_assert_not(accepts(exit, exit, 1, 1));
	cr_assert_not(accepts(entry, exit, 1, 0));
	cr_assert_not(accepts(entry, exit, 0, 1));
	cr_assert_not(accepts(entry, exit, UINT32_MAX, 1));
	for (size_t i = 0; i < G_N_ELEMENTS(bad_exits); i++)
		cr_assert_not(accepts(entry, bad_exits[i], 1, 1), "exit %zu", i);
}
