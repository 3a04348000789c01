#include "client/formats/folded.h"
#include "client/formats/importing.h"
#include "client/formats/pprof_values.h"

#include <inttypes.h>
#include <string.h>

#define MAX_LINES 10000000
#define MAX_THREADS 1000000

enum label {
	LABEL_PROCESS,
	LABEL_PID,
	LABEL_THREAD,
	LABEL_TID,
	LABEL_STATE,
	N_LABELS
};

/* Ours first, then those of other profilers. */
static const char *const label_keys[N_LABELS][6] = {
	[LABEL_PROCESS] = {"process", "process_name"},
	[LABEL_PID] = {"pid", "process_id"},
	[LABEL_THREAD] = {"thread", "thread name", "thread_name", "thread.name", "comm"},
	[LABEL_TID] = {"tid", "thread id", "thread_id", "thread.id"},
	[LABEL_STATE] = {"state"},
};

struct mapping {
	uint32_t module;
	enum function_kind kind;
	uint64_t bias; /* an address less this is an offset in the file */
};

/* Numbers of strings. */
struct function_row {
	int64_t name, file;
};

struct reader {
	pprof_file *file;
	struct profile *profile;
	const char *default_name;
	struct pprof_values values;
	GArray *mappings;      /* by the file's index, and then one for locations that have none */
	GArray *frames;	       /* of all locations, each from the outermost */
	GArray *starts;	       /* where each location's are; one more ends the last */
	GHashTable *functions; /* "module kind name" -> function */
	GHashTable *processes; /* the labels, as text -> process */
	GHashTable *threads;   /* the labels' numbers, as text -> thread */
	GArray *function_rows; /* by the file's index */
	int64_t total_samples, total_ns;
	size_t n_unsymbolized;
};

static void add_mapping(struct reader *reader, const Pprof__Mapping *row)
{
	g_autofree char *path = pprof_file_text(reader->file, row->file);
	g_autofree char *build_id = pprof_file_text(reader->file, row->build_id);
	struct profile_module module = {basename(path), strchr(path, '/') ? path : NULL,
					*build_id ? build_id : NULL};
	struct mapping mapping = {.bias = row->start - row->file_offset};

	if (g_str_has_prefix(path, "[kernel"))
		module.name = "kernel";
	if (g_str_has_prefix(path, "[kernel") ||
	    (row->start >= PPROF_KERNEL_START && !g_str_equal(path, "[vsyscall]")))
		mapping.kind = FUNCTION_KERNEL;
	if (g_str_equal(path, PPROF_JIT_FILE)) {
		mapping.kind = FUNCTION_JIT;
		module.name = "";
	}
	mapping.module = profile_intern_module(reader->profile, &module);
	g_array_append_val(reader->mappings, mapping);
}

static bool read_mappings(struct reader *reader)
{
	for (guint i = 0; i < reader->file->rows[PPROF_MAPPINGS]->len && !reader->file->error;
	     i++) {
		PPROF_ROW Pprof__Mapping *row = pprof_file_unpack(reader->file, PPROF_MAPPINGS, i);

		if (row)
			add_mapping(reader, row);
	}
	add_mapping(reader, &(Pprof__Mapping)PPROF__MAPPING__INIT);
	return !reader->file->error;
}

/* Each is unpacked once, since a few bytes can name a long one many times. */
static bool read_functions(struct reader *reader)
{
	for (guint i = 0; i < reader->file->rows[PPROF_FUNCTIONS]->len; i++) {
		PPROF_ROW Pprof__Function *row =
			pprof_file_unpack(reader->file, PPROF_FUNCTIONS, i);

		if (!row)
			return false;

		struct function_row kept = {row->name ?: row->system_name, row->file};

		g_array_append_val(reader->function_rows, kept);
	}
	return true;
}

/* As in pprof, functions of one name are one, whichever files their lines are in. */
static uint32_t find_function(struct reader *reader, const struct mapping *mapping,
			      const char *name, const char *file)
{
	g_autofree char *key = g_strdup_printf("%u %d %s", mapping->module, mapping->kind, name);
	struct profile_function function = {name, file, mapping->module, mapping->kind,
					    folded_unnamed_module_length(name) > 0};
	uint32_t index;

	if (text_index_find(reader->functions, key, &index))
		return index;
	return text_index_add(reader->functions, key,
			      profile_intern_function(reader->profile, &function));
}

static uint32_t intern_address(struct reader *reader, const struct mapping *mapping,
			       uint64_t address)
{
	const char *module = profile_modules(reader->profile, NULL)[mapping->module].name;
	g_autofree char *name = g_strdup_printf("%.255s+0x%" PRIx64, *module ? module : "[unknown]",
						address - mapping->bias);
	struct profile_frame frame = {find_function(reader, mapping, name, NULL)};

	reader->n_unsymbolized++;
	return profile_intern_frame(reader->profile, &frame);
}

static bool add_line(struct reader *reader, const struct mapping *mapping,
		     const Pprof__Location *location, size_t number)
{
	const Pprof__Line *line = location->lines[number];
	uint32_t index;

	if (!pprof_file_find(reader->file, PPROF_FUNCTIONS, line->function_id, &index))
		return false;

	const struct function_row *row =
		&g_array_index(reader->function_rows, struct function_row, index);
	g_autofree char *name = pprof_file_text(reader->file, row->name);
	g_autofree char *file = pprof_file_text(reader->file, row->file);
	struct profile_frame frame = {
		.inlined = number + 1 < location->n_lines,
		.line = line->line > 0 && line->line <= UINT32_MAX ? line->line : 0,
	};

	if (!*name) {
		index = intern_address(reader, mapping, location->address);
	} else if ((folded_is_marker(name) || g_str_equal(name, MARKER_OTHER)) &&
		   !*profile_modules(reader->profile, NULL)[mapping->module].name) {
		index = profile_intern_marker(reader->profile, name);
	} else {
		frame.file = *file && frame.line ? file : NULL;
		frame.function = find_function(reader, mapping, name, *file ? file : NULL);
		index = profile_intern_frame(reader->profile, &frame);
	}
	g_array_append_val(reader->frames, index);
	return !reader->file->error;
}

static bool add_location(struct reader *reader, const Pprof__Location *location)
{
	uint32_t index = reader->mappings->len - 1;

	if (location->mapping_id &&
	    !pprof_file_find(reader->file, PPROF_MAPPINGS, location->mapping_id, &index))
		return false;
	if (reader->frames->len + location->n_lines > MAX_LINES)
		return pprof_file_refuse(
			reader->file, "it has more than %d lines; is this a profile?", MAX_LINES);

	const struct mapping *mapping = &g_array_index(reader->mappings, struct mapping, index);

	if (location->n_lines == 0) {
		uint32_t frame = intern_address(reader, mapping, location->address);

		g_array_append_val(reader->frames, frame);
	}
	for (size_t i = location->n_lines; i-- > 0;) {
		if (!add_line(reader, mapping, location, i))
			return false;
	}
	g_array_append_val(reader->starts, reader->frames->len);
	return true;
}

static bool read_locations(struct reader *reader)
{
	g_array_append_val(reader->starts, reader->frames->len);
	for (guint i = 0; i < reader->file->rows[PPROF_LOCATIONS]->len; i++) {
		PPROF_ROW Pprof__Location *row =
			pprof_file_unpack(reader->file, PPROF_LOCATIONS, i);

		if (!row || !add_location(reader, row))
			return false;
	}
	return true;
}

static const Pprof__Label *find_label(const struct reader *reader, const Pprof__Sample *sample,
				      enum label label)
{
	static const Pprof__Label none = PPROF__LABEL__INIT;

	for (size_t i = 0; i < sample->n_labels; i++) {
		for (const char *const *key = label_keys[label]; *key; key++) {
			if (pprof_file_text_is(reader->file, sample->labels[i]->key, *key))
				return sample->labels[i];
		}
	}
	return &none;
}

static bool find_state(const struct reader *reader, const Pprof__Sample *sample,
		       enum thread_state *state)
{
	const Pprof__Label *label = find_label(reader, sample, LABEL_STATE);

	for (enum thread_state each = 0; label->text && each < N_THREAD_STATES; each++) {
		if (pprof_file_text_is(reader->file, label->text, thread_state_name(each))) {
			*state = each;
			return true;
		}
	}
	return false;
}

/* Goes before any stack is built, since a few bytes can name a long location many times. */
static bool survey_samples(struct reader *reader, bool *has_states)
{
	pprof_file *file = reader->file;
	const uint32_t *starts = (const uint32_t *)reader->starts->data;
	uint64_t n_frames = 0;

	*has_states = true;
	for (guint i = 0; i < file->rows[PPROF_SAMPLES]->len; i++) {
		PPROF_ROW Pprof__Sample *sample = pprof_file_unpack(file, PPROF_SAMPLES, i);
		enum thread_state state;
		uint32_t index;

		if (!sample)
			return false;
		if (sample->n_values != file->rows[PPROF_SAMPLE_TYPES]->len)
			return pprof_file_fail(file, "a sample has %zu values for %u sample types",
					       sample->n_values,
					       file->rows[PPROF_SAMPLE_TYPES]->len);
		for (size_t j = 0; j < sample->n_location_ids; j++) {
			if (!pprof_file_find(file, PPROF_LOCATIONS, sample->location_ids[j],
					     &index))
				return false;
			n_frames += starts[index + 1] - starts[index];
		}
		if (n_frames > IMPORT_MAX_FRAMES)
			return pprof_file_refuse(file,
						 "its samples have more than %d frames; profile "
						 "a shorter period",
						 IMPORT_MAX_FRAMES);
		*has_states = *has_states && find_state(reader, sample, &state);
	}
	return file->rows[PPROF_SAMPLES]->len > 0 ||
	       pprof_file_refuse(file, "it holds no samples; profile for longer, or under load");
}

/* Some profilers write IDs as text. */
static uint32_t label_id(struct reader *reader, const Pprof__Label *label)
{
	g_autofree char *text = pprof_file_text(reader->file, label->text);
	guint64 id = label->number;

	if (*text)
		g_ascii_string_to_unsigned(text, 10, 0, UINT32_MAX, &id, NULL);
	return id <= UINT32_MAX ? id : 0;
}

static uint32_t add_thread(struct reader *reader, const Pprof__Label *const *labels)
{
	g_autofree char *comm = pprof_file_text(reader->file, labels[LABEL_PROCESS]->text);
	g_autofree char *name = pprof_file_text(reader->file, labels[LABEL_THREAD]->text);
	struct profile_process process = {.pid = label_id(reader, labels[LABEL_PID]),
					  .comm = *comm ? comm : reader->default_name};
	struct profile_thread thread = {.tid = label_id(reader, labels[LABEL_TID]), .name = name};
	g_autofree char *key = g_strdup_printf("%u %s", process.pid, process.comm);

	if (!*name && !thread.tid)
		thread.name = reader->values.thread_name;
	if (!text_index_find(reader->processes, key, &thread.process))
		thread.process = text_index_add(reader->processes, key,
						profile_add_process(reader->profile, &process));
	return profile_add_thread(reader->profile, &thread);
}

static uint32_t find_thread(struct reader *reader, const Pprof__Sample *sample)
{
	const Pprof__Label *labels[LABEL_STATE];
	char key[LABEL_STATE * sizeof("ffffffffffffffff ffffffffffffffff ")];
	size_t length = 0;
	uint32_t index;

	for (enum label i = 0; i < LABEL_STATE; i++) {
		labels[i] = find_label(reader, sample, i);
		length += g_snprintf(key + length, sizeof(key) - length, "%" PRIx64 " %" PRIx64 " ",
				     labels[i]->text, labels[i]->number);
	}
	if (text_index_find(reader->threads, key, &index))
		return index;
	return text_index_add(reader->threads, key, add_thread(reader, labels));
}

static uint32_t intern_stack(struct reader *reader, const Pprof__Sample *sample)
{
	const uint32_t *starts = (const uint32_t *)reader->starts->data;
	uint32_t stack = STACK_EMPTY, index;

	for (size_t i = sample->n_location_ids; i-- > 0 && stack <= IMPORT_MAX_STACKS;) {
		pprof_file_find(reader->file, PPROF_LOCATIONS, sample->location_ids[i], &index);
		for (uint32_t at = starts[index]; at < starts[index + 1]; at++)
			stack = profile_intern_stack(reader->profile, stack,
						     g_array_index(reader->frames, uint32_t, at));
	}
	return stack;
}

static uint64_t read_value(struct reader *reader, const Pprof__Sample *sample,
			   struct pprof_column column, int64_t *total)
{
	int64_t value = column.index < 0 ? 0 : sample->values[column.index];

	if (value < 0)
		pprof_file_refuse(reader->file,
				  "byte %zu: a sample is negative, as in a difference of "
				  "two profiles; give both to profctl diff",
				  reader->file->position);
	if (__builtin_mul_overflow(value, column.scale_ns ?: 1, &value) ||
	    __builtin_add_overflow(*total, value, total))
		pprof_file_fail(reader->file, "the values add up to more than 63 bits hold");
	return value;
}

static bool add_sample(struct reader *reader, const Pprof__Sample *sample)
{
	struct profile_entry entry = {
		.state = reader->values.state,
		.samples = read_value(reader, sample, reader->values.count, &reader->total_samples),
		.ns = read_value(reader, sample, reader->values.time, &reader->total_ns),
	};
	uint64_t cpu_ns = read_value(reader, sample, reader->values.cpu, &reader->total_ns);

	if (reader->file->error || !(entry.samples || entry.ns || cpu_ns))
		return !reader->file->error;
	find_state(reader, sample, &entry.state);
	entry.thread = find_thread(reader, sample);
	entry.stack = intern_stack(reader, sample);
	if (entry.stack > IMPORT_MAX_STACKS || entry.thread >= MAX_THREADS)
		return pprof_file_refuse(reader->file,
					 "it has more than %d stacks or %d threads; "
					 "profile a shorter period",
					 IMPORT_MAX_STACKS, MAX_THREADS);
	if (cpu_ns) {
		profile_add_entry(reader->profile,
				  &(struct profile_entry){entry.thread, entry.stack, STATE_RUNNING,
							  .samples = entry.samples, .ns = cpu_ns});
		entry.samples = 0;
		entry.ns -= MIN(entry.ns, cpu_ns);
	}
	if (entry.samples || entry.ns)
		profile_add_entry(reader->profile, &entry);
	return !reader->file->error;
}

static bool read_samples(struct reader *reader)
{
	for (guint i = 0; i < reader->file->rows[PPROF_SAMPLES]->len; i++) {
		PPROF_ROW Pprof__Sample *sample = pprof_file_unpack(reader->file, PPROF_SAMPLES, i);

		if (!sample || !add_sample(reader, sample))
			return false;
	}
	return true;
}

static bool read_info(struct reader *reader)
{
	int64_t since = reader->file->numbers[PPROF_TIME], until;
	g_autofree char *comment =
		pprof_file_text(reader->file, reader->file->numbers[PPROF_COMMENTS]);
	struct profile_info info = {.counts_only = reader->values.time.index < 0};

	if (reader->values.cpu_only)
		info.exported_states = IMPORT_CPU_STATES;
	if (since > 0 &&
	    !__builtin_add_overflow(since, reader->file->numbers[PPROF_DURATION], &until) &&
	    until > since) {
		info.since_unix_ns = since;
		info.until_unix_ns = until;
	}
	if (g_str_has_prefix(comment, PPROF_LOST_COMMENT))
		g_ascii_string_to_unsigned(comment + strlen(PPROF_LOST_COMMENT), 10, 0, INT64_MAX,
					   &info.quality.lost, NULL);
	profile_set_info(reader->profile, &info);
	profile_count_quality(reader->profile);
	return !reader->file->error;
}

static char *format_warning(const struct reader *reader, const char *file_name)
{
	const char *guess = reader->values.warning;

	if (!reader->n_unsymbolized)
		return guess ? g_strdup_printf("%s: %s", file_name, guess) : NULL;
	return g_strdup_printf("%s: %s%s%zu of its locations have no name; \"pprof -proto PROGRAM "
			       "FILE\" adds names",
			       file_name, guess ?: "", guess ? "; " : "", reader->n_unsymbolized);
}

struct profile *pprof_import(GBytes *content, const char *file_name,
			     const struct format_options *options, char **warning, GError **error)
{
	g_auto(pprof_file) file = pprof_file_open(content);
	g_autoptr(profile_t) profile = profile_new();
	g_autoptr(GArray) mappings = g_array_new(false, false, sizeof(struct mapping));
	g_autoptr(GArray) frames = g_array_new(false, false, sizeof(uint32_t));
	g_autoptr(GArray) starts = g_array_new(false, false, sizeof(uint32_t));
	g_autoptr(GArray) function_rows = g_array_new(false, false, sizeof(struct function_row));
	g_autoptr(GHashTable) functions = text_index_new();
	g_autoptr(GHashTable) processes = text_index_new();
	g_autoptr(GHashTable) threads = text_index_new();
	struct reader reader = {
		&file,	 profile,	basename(file_name), .mappings = mappings,
		frames,	 starts,	functions,	     processes,
		threads, function_rows,
	};
	bool has_states;
	bool ok = !file.error && read_mappings(&reader) && read_functions(&reader) &&
		  read_locations(&reader) && survey_samples(&reader, &has_states) &&
		  pprof_values_choose(&file, options->weight, has_states, &reader.values) &&
		  read_samples(&reader) && read_info(&reader);

	if (!ok)
		g_propagate_error(error, g_steal_pointer(&file.error));
	else if (warning)
		*warning = format_warning(&reader, file_name);
	g_free(reader.values.warning);
	return ok ? g_steal_pointer(&profile) : NULL;
}
