#include "symbolizer/worker/batch.h"

#include "symbolizer/channel.h"
#include "symbolizer/worker/arch.h"

struct job {
	struct wire_request request;
	size_t position;
};

struct batch {
	struct wire_symbol *symbols;
	GArray *frames;
	GByteArray *strings;
	GHashTable *string_offsets;
};

static uint32_t intern(struct batch *batch, const char *string)
{
	char cut[WIRE_MAX_STRING + 1];

	if (!string || !*string)
		return 0;
	if (strnlen(string, sizeof(cut)) > WIRE_MAX_STRING) {
		memcpy(cut, string, WIRE_MAX_STRING);
		cut[WIRE_MAX_STRING] = '\0';
		string = cut;
	}

	uint32_t offset = GPOINTER_TO_UINT(g_hash_table_lookup(batch->string_offsets, string));

	if (!offset) {
		offset = batch->strings->len;
		payload_add_string(batch->strings, string);
		g_hash_table_insert(batch->string_offsets, g_strdup(string),
				    GUINT_TO_POINTER(offset));
	}
	return offset;
}

static void add_symbol(struct batch *batch, size_t position, const struct symbol *symbol)
{
	batch->symbols[position] = (struct wire_symbol){
		.function_vaddr = symbol->function_vaddr,
		.instruction = intern(batch, symbol->instruction),
		.first_frame = batch->frames->len,
		.n_frames = symbol->n_frames,
	};
	for (uint32_t i = 0; i < symbol->n_frames; i++) {
		struct wire_frame frame = {
			.function = intern(batch, symbol->frames[i].function),
			.file = intern(batch, symbol->frames[i].file),
			.line = symbol->frames[i].line,
			.decl_file = intern(batch, symbol->frames[i].decl_file),
		};

		g_array_append_val(batch->frames, frame);
	}
}

static int compare_jobs(const void *left, const void *right)
{
	uint64_t a = ((const struct job *)left)->request.elf_vaddr;
	uint64_t b = ((const struct job *)right)->request.elf_vaddr;

	return (a > b) - (a < b);
}

/* In address order, so that each unit is read once however few can be kept. */
static GArray *list_jobs(struct cursor requests)
{
	GArray *jobs = g_array_new(false, false, sizeof(struct job));

	for (struct job job = {0}; cursor_copy(&requests, &job.request, sizeof(job.request));
	     job.position++)
		g_array_append_val(jobs, job);
	g_array_sort(jobs, compare_jobs);
	return jobs;
}

static void run_jobs(struct batch *batch, struct module *module, const GArray *jobs,
		     gint64 dwarf_deadline_us)
{
	for (guint i = 0; i < jobs->len; i++) {
		const struct job *job = &g_array_index(jobs, struct job, i);
		uint64_t elf_vaddr = job->request.elf_vaddr;
		struct symbol symbol =
			job->request.is_data
				? module_find_variable(module, elf_vaddr)
				: module_find(module, elf_vaddr,
					      g_get_monotonic_time() < dwarf_deadline_us);

		if (job->request.disassemble)
			symbol.instruction = arch_disassemble(module_binary(module), elf_vaddr);
		add_symbol(batch, job->position, &symbol);
	}
}

void batch_write(struct module *module, struct cursor requests, gint64 dwarf_deadline_us,
		 GByteArray *payload)
{
	g_autoptr(GArray) jobs = list_jobs(requests);
	g_autofree struct wire_symbol *symbols = g_new(struct wire_symbol, jobs->len);
	g_autoptr(GArray) frames = g_array_new(false, false, sizeof(struct wire_frame));
	g_autoptr(GByteArray) strings = g_byte_array_new();
	g_autoptr(GHashTable) offsets =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	struct batch batch = {symbols, frames, strings, offsets};
	struct wire_batch header = {.source = module_source(module)};

	payload_add_string(strings, "");
	header.build_id = intern(&batch, module_binary(module)->build_id);
	run_jobs(&batch, module, jobs, dwarf_deadline_us);
	header.n_frames = frames->len;
	header.strings_size = strings->len;
	payload_add(payload, &header, sizeof(header));
	payload_add(payload, symbols, jobs->len * sizeof(*symbols));
	payload_add_array(payload, frames);
	payload_add(payload, strings->data, strings->len);
}
