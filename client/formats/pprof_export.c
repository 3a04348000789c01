/*
 * Protocol buffers that are concatenated merge, so the profile is written as many small ones of a
 * row each, and a row is written when a sample first needs it.
 */
#include "client/formats/gzip.h"
#include "client/formats/pprof.h"
#include "daemon/profile/hash.h"
#include "daemon/profile/row_index.h"
#include "pprof.pb-c.h"

#include <inttypes.h>
#include <string.h>

#define N_LABELS 5

struct pair {
	uint32_t first, second;
};

/* Numbers pairs from 1, as the format's IDs are. */
struct pair_table {
	GArray *pairs;
	struct row_index index;
	struct pair wanted;
};

struct writer {
	const struct profile *profile;
	GByteArray *bytes;
	GHashTable *strings;	     /* text -> index */
	struct pair_table mappings;  /* module, kind of function */
	struct pair_table functions; /* function, text of the file */
	struct pair_table chains;    /* the chain that a frame is inlined into or 0, frame */
	GArray *limits;		     /* for each mapping, the end of its addresses */
	uint32_t *chain_of_stack;    /* its innermost frames, up to one that is not inlined */
	uint32_t *below_chain;	     /* for each stack, what is left without that chain */
	uint32_t *location_of_chain; /* 0 until a sample stops at it */
	uint32_t n_locations;	     /* Parca refuses IDs that do not count up from 1 */
	size_t n_values;	     /* of samples, cpu and wall */
	GArray *ids, *lines;	     /* scratch */
};

static bool pair_matches(const void *wanted, uint32_t position)
{
	const struct pair_table *table = wanted;
	const struct pair *pair = &g_array_index(table->pairs, struct pair, position);

	return pair->first == table->wanted.first && pair->second == table->wanted.second;
}

static uint32_t pair_intern(struct pair_table *table, uint32_t first, uint32_t second)
{
	table->wanted = (struct pair){first, second};

	uint32_t position =
		row_index_intern(&table->index, hash_word((uint64_t)first << 32 | second),
				 pair_matches, table, table->pairs->len);

	if (position == table->pairs->len)
		g_array_append_val(table->pairs, table->wanted);
	return position + 1;
}

static struct pair pair_get(const struct pair_table *table, uint32_t id)
{
	return g_array_index(table->pairs, struct pair, id - 1);
}

static struct pair_table pair_table_new(void)
{
	return (struct pair_table){g_array_new(false, false, sizeof(struct pair))};
}

static void pair_table_clear(struct pair_table *table)
{
	g_array_unref(table->pairs);
	row_index_clear(&table->index);
}

static void write_part(struct writer *writer, Pprof__Profile part)
{
	size_t start = writer->bytes->len;

	if (start > IMPORT_MAX_BYTES)
		return;
	part.base.descriptor = &pprof__profile__descriptor;
	g_byte_array_set_size(writer->bytes, start + pprof__profile__get_packed_size(&part));
	pprof__profile__pack(&part, writer->bytes->data + start);
}

#define WRITE_ROW(writer, table, row) \
	write_part(writer, (Pprof__Profile){.n_##table = 1, .table = (typeof(row)[]){row}})

/* @text must outlive the writer. */
static uint32_t write_text(struct writer *writer, const char *text)
{
	void *index;

	text = text ?: "";
	if (!g_hash_table_lookup_extended(writer->strings, text, NULL, &index)) {
		ProtobufCBinaryData data = {strlen(text), (uint8_t *)text};

		index = GUINT_TO_POINTER(g_hash_table_size(writer->strings));
		g_hash_table_insert(writer->strings, (void *)text, index);
		write_part(writer, (Pprof__Profile){.n_strings = 1, .strings = &data});
	}
	return GPOINTER_TO_UINT(index);
}

static uint32_t find_mapping(struct writer *writer, uint32_t module, enum function_kind kind)
{
	uint32_t id = pair_intern(&writer->mappings, module,
				  kind == FUNCTION_MARKER ? FUNCTION_NATIVE : kind);

	g_array_set_size(writer->limits, writer->mappings.pairs->len);
	return id;
}

static const char *mapping_file(const struct profile_module *module, enum function_kind kind)
{
	if (kind == FUNCTION_KERNEL && g_str_equal(module->name, "kernel"))
		return PPROF_KERNEL_FILE;
	if (kind == FUNCTION_JIT && !*module->name)
		return PPROF_JIT_FILE;
	return module->path ?: module->name;
}

/* Addresses are those of the ELF file, so every user mapping starts at 0. */
static void write_mapping(struct writer *writer, uint32_t id)
{
	struct pair key = pair_get(&writer->mappings, id);
	const struct profile_module *module = &profile_modules(writer->profile, NULL)[key.first];
	bool kernel = key.second == FUNCTION_KERNEL;
	Pprof__Mapping mapping = PPROF__MAPPING__INIT;

	mapping.id = id;
	mapping.start = kernel ? PPROF_KERNEL_START : 0;
	mapping.limit = kernel ? UINT64_MAX : g_array_index(writer->limits, uint64_t, id - 1);
	mapping.file = write_text(writer, mapping_file(module, key.second));
	mapping.build_id = write_text(writer, module->build_id);
	/* Or pprof would look names up in whichever file has this path on the reader's machine. */
	mapping.has_functions = mapping.has_files = mapping.has_lines = mapping.has_inlines = true;
	WRITE_ROW(writer, mappings, &mapping);
}

static const char *find_busiest_program(const struct profile *profile)
{
	uint32_t n_entries, n_processes, busiest = 0;
	const struct profile_entry *entries = profile_entries(profile, &n_entries);
	const struct profile_process *processes = profile_processes(profile, &n_processes);
	const struct profile_thread *threads = profile_threads(profile, NULL);
	g_autofree uint64_t *cpu_ns = g_new0(uint64_t, n_processes);

	for (uint32_t i = 0; i < n_entries; i++) {
		uint32_t process = threads[entries[i].thread].process;

		if (thread_state_is_on_cpu(entries[i].state))
			cpu_ns[process] += entries[i].ns;
		if (cpu_ns[process] > cpu_ns[busiest])
			busiest = process;
	}
	return n_processes ? processes[busiest].exe : NULL;
}

/* pprof takes the first mapping for the program. */
static void reserve_main_mapping(struct writer *writer)
{
	uint32_t n_modules;
	const struct profile_module *modules = profile_modules(writer->profile, &n_modules);
	const char *program = find_busiest_program(writer->profile);

	for (uint32_t i = 0; program && i < n_modules; i++) {
		if (modules[i].path == program)
			find_mapping(writer, i, FUNCTION_NATIVE);
	}
}

static const struct profile_function *frame_function(const struct writer *writer, uint32_t frame)
{
	uint32_t function = profile_frames(writer->profile, NULL)[frame].function;

	return &profile_functions(writer->profile, NULL)[function];
}

/* A line is in its function's file, so a function with lines in two files is two here. */
static uint32_t write_function(struct writer *writer, const struct profile_frame *frame)
{
	const struct profile_function *ours =
		&profile_functions(writer->profile, NULL)[frame->function];
	uint32_t n_written = writer->functions.pairs->len;
	Pprof__Function function = PPROF__FUNCTION__INIT;

	function.file = write_text(writer, frame->file ?: ours->file);
	function.id = pair_intern(&writer->functions, frame->function, function.file);
	if (function.id > n_written) {
		/* With no system name, pprof does not demangle or shorten this one. */
		function.name = write_text(writer, *ours->name ? ours->name : "[unknown]");
		WRITE_ROW(writer, functions, &function);
	}
	return function.id;
}

static void write_location(struct writer *writer, uint32_t chain)
{
	const struct profile_frame *frames = profile_frames(writer->profile, NULL);
	uint32_t innermost = pair_get(&writer->chains, chain).second;
	const struct profile_function *function = frame_function(writer, innermost);
	Pprof__Location location = PPROF__LOCATION__INIT;

	g_array_set_size(writer->lines, 0);
	for (uint32_t at = chain; at; at = pair_get(&writer->chains, at).first) {
		const struct profile_frame *frame = &frames[pair_get(&writer->chains, at).second];
		Pprof__Line line = PPROF__LINE__INIT;

		line.function_id = write_function(writer, frame);
		line.line = frame->line;
		g_array_append_val(writer->lines, line);
	}

	g_autofree Pprof__Line **lines = g_new(Pprof__Line *, writer->lines->len);

	for (guint i = 0; i < writer->lines->len; i++)
		lines[i] = &g_array_index(writer->lines, Pprof__Line, i);
	location.id = writer->location_of_chain[chain] = ++writer->n_locations;
	location.mapping_id = find_mapping(writer, function->module, function->kind);
	location.address = frames[innermost].elf_vaddr;
	location.n_lines = writer->lines->len;
	location.lines = lines;
	WRITE_ROW(writer, locations, &location);

	uint64_t *limit = &g_array_index(writer->limits, uint64_t, location.mapping_id - 1);

	*limit = MAX(*limit, location.address + 1);
}

/* A location has one mapping, so an inlined frame from another starts a location of its own. */
static bool joins_caller(const struct writer *writer, const struct profile_stack *stack)
{
	if (stack->caller == STACK_EMPTY ||
	    !profile_frames(writer->profile, NULL)[stack->frame].inlined)
		return false;

	const struct profile_function *inner = frame_function(writer, stack->frame);
	const struct profile_function *outer =
		frame_function(writer, profile_stacks(writer->profile, NULL)[stack->caller].frame);

	return inner->module == outer->module && inner->kind == outer->kind;
}

static void find_chains(struct writer *writer)
{
	uint32_t n_stacks;
	const struct profile_stack *stacks = profile_stacks(writer->profile, &n_stacks);

	writer->chain_of_stack = g_new0(uint32_t, n_stacks);
	writer->below_chain = g_new0(uint32_t, n_stacks);
	for (uint32_t i = STACK_EMPTY + 1; i < n_stacks; i++) {
		uint32_t caller = stacks[i].caller;
		bool joins = joins_caller(writer, &stacks[i]);

		writer->chain_of_stack[i] =
			pair_intern(&writer->chains, joins ? writer->chain_of_stack[caller] : 0,
				    stacks[i].frame);
		writer->below_chain[i] = joins ? writer->below_chain[caller] : caller;
	}
	writer->location_of_chain = g_new0(uint32_t, writer->chains.pairs->len + 1);
}

static size_t fill_labels(struct writer *writer, const struct profile_entry *entry,
			  Pprof__Label labels[N_LABELS])
{
	const struct profile_thread *thread =
		&profile_threads(writer->profile, NULL)[entry->thread];
	const struct profile_process *process =
		&profile_processes(writer->profile, NULL)[thread->process];
	const struct {
		const char *key, *text;
		uint32_t number;
	} rows[N_LABELS] = {
		{"process", process->comm},
		{"pid", "", process->pid},
		{"thread", thread->name},
		{"tid", "", thread->tid},
		{"state", thread_state_name(entry->state)},
	};
	size_t count = 0;

	for (size_t i = 0; i < N_LABELS; i++) {
		Pprof__Label label = PPROF__LABEL__INIT;

		label.key = write_text(writer, rows[i].key);
		label.text = write_text(writer, rows[i].text);
		label.number = rows[i].number;
		if (label.text || label.number)
			labels[count++] = label;
	}
	return count;
}

static void write_sample(struct writer *writer, const struct profile_entry *entry)
{
	int64_t values[] = {entry->samples, thread_state_is_on_cpu(entry->state) ? entry->ns : 0,
			    entry->ns};
	Pprof__Label labels[N_LABELS], *label_pointers[N_LABELS];
	Pprof__Sample sample = PPROF__SAMPLE__INIT;

	g_array_set_size(writer->ids, 0);
	for (uint32_t at = entry->stack; at != STACK_EMPTY; at = writer->below_chain[at]) {
		uint32_t chain = writer->chain_of_stack[at];

		if (!writer->location_of_chain[chain])
			write_location(writer, chain);

		uint64_t id = writer->location_of_chain[chain];

		g_array_append_val(writer->ids, id);
	}
	for (size_t i = 0; i < N_LABELS; i++)
		label_pointers[i] = &labels[i];
	sample.n_location_ids = writer->ids->len;
	sample.location_ids = (uint64_t *)writer->ids->data;
	sample.n_values = writer->n_values;
	sample.values = values;
	sample.n_labels = fill_labels(writer, entry, labels);
	sample.labels = label_pointers;
	WRITE_ROW(writer, samples, &sample);
}

static Pprof__ValueType value_type(struct writer *writer, const char *type, const char *unit)
{
	Pprof__ValueType result = PPROF__VALUE_TYPE__INIT;

	result.type = write_text(writer, type);
	result.unit = write_text(writer, unit);
	return result;
}

/* pprof's users expect CPU time, but a program that only waited would show nothing of it. */
static const char *choose_default_type(const struct profile *profile,
				       const struct format_options *options)
{
	uint32_t n_entries;
	const struct profile_entry *entries = profile_entries(profile, &n_entries);

	if (profile_get_info(profile)->counts_only || options->weight == WEIGHT_SAMPLES)
		return "samples";
	for (uint32_t i = 0; i < n_entries; i++) {
		if (entries[i].ns && thread_state_is_on_cpu(entries[i].state))
			return "cpu";
	}
	return options->cpu_only ? "cpu" : "wall";
}

static void write_header(struct writer *writer, const struct format_options *options,
			 const char *lost_comment)
{
	const struct profile_info *info = profile_get_info(writer->profile);
	Pprof__ValueType samples = value_type(writer, "samples", "count");
	Pprof__ValueType cpu = value_type(writer, "cpu", "nanoseconds");
	Pprof__ValueType wall = value_type(writer, "wall", "nanoseconds");
	int64_t comment = info->quality.lost ? write_text(writer, lost_comment) : 0;
	Pprof__Profile header = {
		.n_sample_types = writer->n_values,
		.sample_types = (Pprof__ValueType *[]){&samples, &cpu, &wall},
		.time_unix_ns = info->since_unix_ns,
		.duration_ns = profile_covered_ns(writer->profile),
		.period_type = info->counts_only ? &samples : &cpu,
		.period = info->quality.cpu_hz >= 1 ? 1e9 / info->quality.cpu_hz : 0,
		.n_comments = comment != 0,
		.comments = &comment,
		.default_sample_type =
			write_text(writer, choose_default_type(writer->profile, options)),
	};

	write_part(writer, header);
}

static GBytes *encode(const struct profile *profile, const struct format_options *options)
{
	g_autoptr(GHashTable) strings = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(GArray) limits = g_array_new(false, true, sizeof(uint64_t));
	g_autoptr(GArray) ids = g_array_new(false, false, sizeof(uint64_t));
	g_autoptr(GArray) lines = g_array_new(false, false, sizeof(Pprof__Line));
	g_autofree char *lost_comment = g_strdup_printf(PPROF_LOST_COMMENT "%" PRIu64,
							profile_get_info(profile)->quality.lost);
	struct writer writer = {
		profile,	  g_byte_array_new(), strings,
		pair_table_new(), pair_table_new(),   pair_table_new(),
		limits,		  .ids = ids,	      .lines = lines,
	};
	uint32_t n_entries;
	const struct profile_entry *entries = profile_entries(profile, &n_entries);

	writer.n_values = profile_get_info(profile)->counts_only ? 1 : options->cpu_only ? 2 : 3;
	write_text(&writer, "");
	write_header(&writer, options, lost_comment);
	reserve_main_mapping(&writer);
	find_chains(&writer);
	for (uint32_t i = 0; i < n_entries && writer.bytes->len <= IMPORT_MAX_BYTES; i++)
		write_sample(&writer, &entries[i]);
	for (uint32_t id = 1; id <= writer.mappings.pairs->len; id++)
		write_mapping(&writer, id);

	pair_table_clear(&writer.mappings);
	pair_table_clear(&writer.functions);
	pair_table_clear(&writer.chains);
	g_free(writer.chain_of_stack);
	g_free(writer.below_chain);
	g_free(writer.location_of_chain);
	return g_byte_array_free_to_bytes(writer.bytes);
}

bool pprof_export(const struct profile *profile, const struct format_options *options, FILE *out,
		  GError **error)
{
	if (!export_check_weight(profile, options->weight, error))
		return false;

	g_autoptr(GBytes) plain = encode(profile, options);

	if (!export_check_size(g_bytes_get_size(plain), error))
		return false;
	gzip_write(plain, out);
	return true;
}
