#include "tests/fuzz/support/worker.h"

#include "symbolizer/replies.h"
#include "symbolizer/worker/batch.h"
#include "symbolizer/worker/grants.h"
#include "symbolizer/worker/layout.h"
#include "symbolizer/worker/probes/list.h"
#include "symbolizer/worker/probes/usdt.h"

#include <unistd.h>

#define MEMORY_LIMIT_BYTES (16 << 20)
#define FILE_BYTES (1 << 20)
#define N_REQUESTS 16
#define N_PROBED 32
#define ADDRESSES_PER_SEGMENT 64

/* There is no daemon to ask for debug files. */
typeof(grants_open) __wrap_grants_open;
int __wrap_grants_open(enum wire_place place G_GNUC_UNUSED, const char *name G_GNUC_UNUSED)
{
	return -1;
}

static void write_names(struct module *module, GByteArray *reply)
{
	const struct elf_section *text = elf_file_section(module_binary(module), ".text");
	struct wire_request requests[N_REQUESTS];

	for (uint64_t i = 0; i < N_REQUESTS; i++)
		requests[i] = (struct wire_request){(text ? text->header.sh_addr : 0) + 7 * i - 14,
						    i % 4 == 2, i == N_REQUESTS - 1};
	batch_write(module, cursor_over(requests, sizeof(requests)), G_MAXINT64, reply);
}

static void write_probes(struct module *module, GByteArray *reply)
{
	g_autoptr(GByteArray) query = g_byte_array_new();

	payload_add_u32(query, N_PROBED);
	payload_add_string(query, "*");
	probe_list_write(module, array_cursor(query), MEMORY_LIMIT_BYTES, reply);
}

static GByteArray *reply_from_module(enum reply_kind kind, struct cursor elf, bool use_dwarf)
{
	int fd = memory_file(elf);
	struct module_options options = {
		{(char *[]){NULL}, "/app"}, !use_dwarf, MEMORY_LIMIT_BYTES};
	struct module *module = module_open(fd, &options, NULL);
	GByteArray *reply = module ? g_byte_array_new() : NULL;

	close(fd);
	if (module)
		(kind == REPLY_NAMES ? write_names : write_probes)(module, reply);
	module_free(module);
	return reply;
}

GByteArray *reply_make(enum reply_kind kind, struct cursor elf, bool use_dwarf)
{
	if (kind == REPLY_NAMES || kind == REPLY_PROBES)
		return reply_from_module(kind, elf, use_dwarf);
	elf_version(EV_CURRENT);

	/* On the heap, where the sanitizer knows its bounds. */
	g_autoptr(GBytes) bytes = bytes_copy(elf);
	g_autoptr(elf_file) file = elf_file_from_bytes(bytes);
	GByteArray *reply = file ? g_byte_array_new() : NULL;

	if (file && kind == REPLY_LAYOUT)
		layout_write(file, MEMORY_LIMIT_BYTES, reply);
	else if (file)
		usdt_list_write(file, reply);
	return reply;
}

static bool read_word(void *context G_GNUC_UNUSED, uint64_t runtime_addr, uint64_t *word)
{
	*word = runtime_addr + 64;
	return runtime_addr % 1024 < 512;
}

static void step_at(const struct unwind_table *table, uint64_t elf_vaddr)
{
	const struct unwind_rule *rule = unwind_table_find(table, elf_vaddr);
	const struct unwind_regs before = {{[UNWIND_SP] = 64, [UNWIND_FP] = 128}, UINT32_MAX};
	struct unwind_regs regs = before;

	if (!rule)
		return;
	if (unwind_rule_step(table, rule, &(struct unwind_memory){read_word}, &regs) ==
	    UNWIND_STEP_OK)
		CHECK(regs.known & 1U << UNWIND_PC && regs.known & 1U << UNWIND_SP);
	else
		CHECK(memcmp(regs.value, before.value, sizeof(regs.value)) == 0);
}

static bool use_layout(struct cursor reply)
{
	struct code_layout *layout = code_layout_decode(reply);
	uint64_t end_vaddr = 0;

	if (!layout)
		return false;
	for (size_t i = 0; i < layout->n_segments; i++) {
		const struct code_segment *segment = &layout->segments[i];

		CHECK(segment->elf_vaddr >= end_vaddr);
		end_vaddr = segment->elf_vaddr + segment->size;
		for (uint64_t j = 0; j < ADDRESSES_PER_SEGMENT; j++)
			step_at(layout->table,
				segment->elf_vaddr + segment->size * j / ADDRESSES_PER_SEGMENT);
	}
	code_layout_free(layout);
	return true;
}

static bool is_bounded(const char *string)
{
	return !string || strlen(string) <= WIRE_MAX_STRING;
}

static bool use_names(struct cursor reply)
{
	struct symbol_batch *batch = symbol_batch_decode(reply, N_REQUESTS);

	if (!batch)
		return false;
	CHECK(batch->n_symbols == N_REQUESTS && is_bounded(batch->build_id));
	for (size_t i = 0; i < N_REQUESTS; i++) {
		const struct symbol *symbol = &batch->symbols[i];

		CHECK(symbol->n_frames >= 1 && is_bounded(symbol->instruction));
		for (uint32_t j = 0; j < symbol->n_frames; j++)
			CHECK(is_bounded(symbol->frames[j].function) &&
			      is_bounded(symbol->frames[j].file) &&
			      is_bounded(symbol->frames[j].decl_file));
	}
	symbol_batch_free(batch);
	return true;
}

static bool use_probes(struct cursor reply)
{
	g_autoptr(probe_list) list = probe_list_decode(reply, N_PROBED, FILE_BYTES);

	for (size_t i = 0; list && i < list->n_functions; i++) {
		const struct probe_function *function = &list->functions[i];

		CHECK(i < N_PROBED && function->name && is_bounded(function->name));
		CHECK(!function->refusal == (function->n_exits > 0));
		CHECK(function->entry.file_offset < FILE_BYTES);
		for (size_t j = 0; j < function->n_exits; j++)
			CHECK(function->exits[j].file_offset < FILE_BYTES &&
			      function->exits[j].kind != PROBE_ENTRY);
	}
	return list;
}

static bool use_usdt(struct cursor reply)
{
	g_autoptr(usdt_list) list = usdt_list_decode(reply, FILE_BYTES);

	for (size_t i = 0; list && i < list->n_probes; i++) {
		const struct usdt_probe *probe = &list->probes[i];

		CHECK(is_bounded(probe->provider) && is_bounded(probe->name));
		CHECK(probe->file_offset < FILE_BYTES && probe->semaphore_offset < FILE_BYTES);
		for (size_t j = 0; j < probe->n_arguments; j++)
			CHECK(probe->arguments[j].regs_offset < 20 * sizeof(uint64_t));
	}
	return list;
}

bool reply_use(enum reply_kind kind, struct cursor reply)
{
	static bool (*const uses[N_REPLY_KINDS])(struct cursor) = {use_layout, use_names,
								   use_probes, use_usdt};

	return uses[kind](reply);
}
