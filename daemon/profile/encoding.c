/*
 * Each table is an object with an array per field, so that a field's name is sent once. A string
 * is an index into "strings", or null. The stack and the lock with index 0 are implied.
 */
#include "daemon/profile/encoding.h"

#include "daemon/profile/fields.h"

#define ENCODING_VERSION 1

G_STATIC_ASSERT(sizeof(enum thread_state) == sizeof(uint32_t));

union row {
	struct profile_module module;
	struct profile_function function;
	struct profile_frame frame;
	struct profile_stack stack;
	struct profile_process process;
	struct profile_thread thread;
	struct profile_lock lock;
	struct profile_entry entry;
	struct profile_holding holding;
	struct profile_presence presence;
};

enum table_id {
	MODULES,
	FUNCTIONS,
	FRAMES,
	STACKS,
	PROCESSES,
	THREADS,
	LOCKS,
	ENTRIES,
	HOLDINGS,
	PRESENCES,
	N_TABLES,
};

#define MAX_FIELDS 11

#define WAIT_FIELD(record, name, member)                       \
	{                                                      \
		name, offsetof(record, wait.member), FIELD_U32 \
	}
#define WAIT_FIELDS(record)                                                             \
	WAIT_FIELD(record, "lock", lock), WAIT_FIELD(record, "holder_tid", holder_tid), \
		WAIT_FIELD(record, "wait_flags", flags)

struct table_layout {
	const char *name;
	size_t row_size;
	struct field fields[MAX_FIELDS + 1];
};

/* In the order of decoding: a row refers only to earlier tables, or to earlier rows of its own. */
static const struct table_layout layouts[N_TABLES] = {
	[MODULES] = {"modules",
		     sizeof(struct profile_module),
		     {FIELD(struct profile_module, name, FIELD_STRING),
		      FIELD(struct profile_module, path, FIELD_STRING),
		      FIELD(struct profile_module, build_id, FIELD_STRING),
		      FIELD(struct profile_module, problem, FIELD_STRING)}},
	[FUNCTIONS] = {"functions",
		       sizeof(struct profile_function),
		       {FIELD(struct profile_function, name, FIELD_STRING),
			FIELD(struct profile_function, file, FIELD_STRING),
			FIELD(struct profile_function, module, FIELD_U32),
			FIELD(struct profile_function, kind, FIELD_U32),
			FIELD(struct profile_function, unnamed, FIELD_BOOL)}},
	[FRAMES] = {"frames",
		    sizeof(struct profile_frame),
		    {FIELD(struct profile_frame, function, FIELD_U32),
		     FIELD(struct profile_frame, inlined, FIELD_BOOL),
		     FIELD(struct profile_frame, file, FIELD_STRING),
		     FIELD(struct profile_frame, line, FIELD_U32),
		     FIELD(struct profile_frame, elf_vaddr, FIELD_I64),
		     FIELD(struct profile_frame, offset, FIELD_U32),
		     FIELD(struct profile_frame, instruction, FIELD_STRING)}},
	[STACKS] = {"stacks",
		    sizeof(struct profile_stack),
		    {FIELD(struct profile_stack, caller, FIELD_U32),
		     FIELD(struct profile_stack, frame, FIELD_U32)}},
	[PROCESSES] = {"processes",
		       sizeof(struct profile_process),
		       {FIELD(struct profile_process, pid, FIELD_U32),
			FIELD(struct profile_process, start_unix_ns, FIELD_I64),
			FIELD(struct profile_process, comm, FIELD_STRING),
			FIELD(struct profile_process, exe, FIELD_STRING),
			FIELD(struct profile_process, cmdline, FIELD_STRING),
			FIELD(struct profile_process, cgroup, FIELD_STRING),
			FIELD(struct profile_process, unit, FIELD_STRING),
			FIELD(struct profile_process, container, FIELD_STRING),
			FIELD(struct profile_process, exited, FIELD_BOOL),
			FIELD(struct profile_process, n_children, FIELD_U32),
			FIELD(struct profile_process, children_running_ns, FIELD_U64)}},
	[THREADS] = {"threads",
		     sizeof(struct profile_thread),
		     {FIELD(struct profile_thread, process, FIELD_U32),
		      FIELD(struct profile_thread, tid, FIELD_U32),
		      FIELD(struct profile_thread, name, FIELD_STRING)}},
	[LOCKS] = {"locks",
		   sizeof(struct profile_lock),
		   {FIELD(struct profile_lock, kind, FIELD_U32),
		    FIELD(struct profile_lock, pid, FIELD_U32),
		    FIELD(struct profile_lock, address, FIELD_I64),
		    FIELD(struct profile_lock, name, FIELD_STRING)}},
	[ENTRIES] = {"entries",
		     sizeof(struct profile_entry),
		     {FIELD(struct profile_entry, thread, FIELD_U32),
		      FIELD(struct profile_entry, stack, FIELD_U32),
		      FIELD(struct profile_entry, state, FIELD_U32),
		      FIELD(struct profile_entry, title, FIELD_STRING),
		      FIELD(struct profile_entry, samples, FIELD_U64),
		      FIELD(struct profile_entry, ns, FIELD_U64),
		      WAIT_FIELDS(struct profile_entry)}},
	[HOLDINGS] = {"holdings",
		      sizeof(struct profile_holding),
		      {FIELD(struct profile_holding, lock, FIELD_U32),
		       FIELD(struct profile_holding, tid, FIELD_U32),
		       FIELD(struct profile_holding, name, FIELD_STRING),
		       FIELD(struct profile_holding, stack, FIELD_U32),
		       FIELD(struct profile_holding, state, FIELD_U32),
		       FIELD(struct profile_holding, samples, FIELD_U64),
		       FIELD(struct profile_holding, ns, FIELD_U64)}},
	[PRESENCES] = {"presences",
		       sizeof(struct profile_presence),
		       {FIELD(struct profile_presence, thread, FIELD_U32),
			FIELD(struct profile_presence, stack, FIELD_U32),
			FIELD(struct profile_presence, state, FIELD_U32),
			FIELD(struct profile_presence, waited_ns, FIELD_U64),
			WAIT_FIELDS(struct profile_presence)}},
};

static const struct field info_fields[] = {
	FIELD(struct profile_info, since_unix_ns, FIELD_I64),
	FIELD(struct profile_info, until_unix_ns, FIELD_I64),
	FIELD(struct profile_info, counts_only, FIELD_BOOL),
	FIELD(struct profile_info, kernel_hidden, FIELD_BOOL),
	{0},
};

static const struct field quality_fields[] = {
	FIELD(struct profile_quality, samples, FIELD_U64),
	FIELD(struct profile_quality, lost, FIELD_U64),
	FIELD(struct profile_quality, truncated, FIELD_U64),
	FIELD(struct profile_quality, unnamed, FIELD_U64),
	FIELD(struct profile_quality, cpu_hz, FIELD_DOUBLE),
	FIELD(struct profile_quality, sweep_hz, FIELD_DOUBLE),
	{0},
};

struct encoder {
	json_t *strings;
	GHashTable *string_indexes; /* interned string -> its index, as JSON */
};

static json_t *encode_string(struct encoder *encoder, const char *text)
{
	if (!text)
		return json_null();

	json_t *index = g_hash_table_lookup(encoder->string_indexes, text);

	if (index)
		return json_incref(index);
	index = json_integer(json_array_size(encoder->strings));
	json_array_append_new(encoder->strings, json_string_nocheck(text));
	g_hash_table_insert(encoder->string_indexes, (gpointer)text, index);
	return index;
}

static json_t *encode_table(struct encoder *encoder, const struct table_layout *layout,
			    const char *rows, uint32_t first, uint32_t count)
{
	json_t *table = json_object();

	for (const struct field *field = layout->fields; field->name; field++) {
		json_t *column = json_array();

		for (uint32_t i = first; i < count; i++) {
			const char *row = rows + i * layout->row_size;
			const char *const *text = (const void *)(row + field->offset);

			json_array_append_new(column, field->type == FIELD_STRING
							      ? encode_string(encoder, *text)
							      : field_to_json(field, row));
		}
		json_object_set_new(table, field->name, column);
	}
	return table;
}

static json_t *encode_quality(const struct profile_quality *quality)
{
	json_t *json = fields_to_json(quality_fields, quality);
	json_t *causes = json_object();

	for (enum truncation cause = 0; cause < N_TRUNCATIONS; cause++)
		json_object_set_new(causes, truncation_name(cause),
				    json_integer(quality->truncated_by[cause]));
	json_object_set_new(json, "truncated_by", causes);
	return json;
}

json_t *profile_to_json(const struct profile *profile)
{
	const struct profile_info *info = profile_get_info(profile);
	g_autoptr(GHashTable) string_indexes = g_hash_table_new(NULL, NULL);
	struct encoder encoder = {json_array(), string_indexes};
	json_t *json = json_pack("{si so so so}", "version", ENCODING_VERSION, "info",
				 fields_to_json(info_fields, info), "quality",
				 encode_quality(&info->quality), "strings", encoder.strings);
	uint32_t counts[N_TABLES];
	const void *rows[N_TABLES] = {
		[MODULES] = profile_modules(profile, &counts[MODULES]),
		[FUNCTIONS] = profile_functions(profile, &counts[FUNCTIONS]),
		[FRAMES] = profile_frames(profile, &counts[FRAMES]),
		[STACKS] = profile_stacks(profile, &counts[STACKS]),
		[PROCESSES] = profile_processes(profile, &counts[PROCESSES]),
		[THREADS] = profile_threads(profile, &counts[THREADS]),
		[LOCKS] = profile_locks(profile, &counts[LOCKS]),
		[ENTRIES] = profile_entries(profile, &counts[ENTRIES]),
		[HOLDINGS] = profile_holdings(profile, &counts[HOLDINGS]),
		[PRESENCES] = profile_presences(profile, &counts[PRESENCES]),
	};

	for (enum table_id id = 0; id < N_TABLES; id++)
		json_object_set_new(json, layouts[id].name,
				    encode_table(&encoder, &layouts[id], rows[id],
						 id == STACKS || id == LOCKS ? 1 : 0, counts[id]));
	return json;
}

struct decoder {
	struct profile *profile;
	const json_t *strings;
	uint32_t counts[N_TABLES]; /* rows decoded so far */
};

static const char *find_bad_situation(enum thread_state state, uint32_t stack, uint32_t lock,
				      const uint32_t counts[N_TABLES])
{
	if (state >= N_THREAD_STATES)
		return "state";
	if (stack >= counts[STACKS])
		return "stack";
	return lock >= counts[LOCKS] ? "lock" : NULL;
}

/* The name of a field of @row that is out of range, or NULL. */
static const char *row_find_bad_field(enum table_id id, const union row *row,
				      const uint32_t counts[N_TABLES])
{
	switch (id) {
	case FUNCTIONS:
		if (row->function.kind > FUNCTION_MARKER)
			return "kind";
		return row->function.module >= counts[MODULES] ? "module" : NULL;
	case FRAMES:
		return row->frame.function >= counts[FUNCTIONS] ? "function" : NULL;
	case STACKS:
		if (row->stack.caller >= counts[STACKS])
			return "caller";
		return row->stack.frame >= counts[FRAMES] ? "frame" : NULL;
	case THREADS:
		return row->thread.process >= counts[PROCESSES] ? "process" : NULL;
	case LOCKS:
		return row->lock.kind >= N_LOCK_KINDS ? "kind" : NULL;
	case ENTRIES:
		if (row->entry.thread >= counts[THREADS])
			return "thread";
		return find_bad_situation(row->entry.state, row->entry.stack, row->entry.wait.lock,
					  counts);
	case HOLDINGS:
		return find_bad_situation(row->holding.state, row->holding.stack, row->holding.lock,
					  counts);
	case PRESENCES:
		if (row->presence.thread >= counts[THREADS])
			return "thread";
		return find_bad_situation(row->presence.state, row->presence.stack,
					  row->presence.wait.lock, counts);
	default:
		return NULL;
	}
}

/* False if the row repeats an earlier one, which would shift the indexes of all that follow. */
static bool row_add(struct profile *profile, enum table_id id, const union row *row, uint32_t index)
{
	switch (id) {
	case MODULES:
		return profile_intern_module(profile, &row->module) == index;
	case FUNCTIONS:
		return profile_intern_function(profile, &row->function) == index;
	case FRAMES:
		return profile_intern_frame(profile, &row->frame) == index;
	case STACKS:
		return profile_intern_stack(profile, row->stack.caller, row->stack.frame) == index;
	case PROCESSES:
		return profile_add_process(profile, &row->process) == index;
	case THREADS:
		return profile_add_thread(profile, &row->thread) == index;
	case LOCKS:
		return profile_intern_lock(profile, &row->lock) == index;
	case HOLDINGS:
		profile_add_holding(profile, &row->holding);
		return true;
	case PRESENCES:
		profile_add_presence(profile, &row->presence);
		return true;
	default:
		profile_add_entry(profile, &row->entry);
		return true;
	}
}

static bool decode_row(struct decoder *decoder, enum table_id id, const json_t *const *columns,
		       size_t position, GError **error)
{
	const struct table_layout *layout = &layouts[id];
	union row row = {.process = {0}};

	for (size_t i = 0; layout->fields[i].name; i++) {
		const json_t *value = json_array_get(columns[i], position);

		if (layout->fields[i].type == FIELD_STRING && json_is_integer(value))
			value = json_array_get(decoder->strings, json_integer_value(value));
		if (!field_from_json(&layout->fields[i], value, &row, layout->name, error))
			return false;
	}

	const char *bad_field = row_find_bad_field(id, &row, decoder->counts);

	if (bad_field) {
		g_set_error(error, PROFILE_ERROR, PROFILE_ERROR_INVALID,
			    "%s.%s[%zu] is out of range", layout->name, bad_field, position);
		return false;
	}
	if (!row_add(decoder->profile, id, &row, decoder->counts[id]++)) {
		g_set_error(error, PROFILE_ERROR, PROFILE_ERROR_INVALID,
			    "row %zu of %s repeats an earlier one", position, layout->name);
		return false;
	}
	return true;
}

static bool decode_table(struct decoder *decoder, enum table_id id, const json_t *table,
			 GError **error)
{
	const struct table_layout *layout = &layouts[id];
	const json_t *columns[MAX_FIELDS] = {0};

	for (size_t i = 0; layout->fields[i].name; i++) {
		columns[i] = json_object_get(table, layout->fields[i].name);
		if (!json_is_array(columns[i]) ||
		    json_array_size(columns[i]) != json_array_size(columns[0])) {
			g_set_error(error, PROFILE_ERROR, PROFILE_ERROR_INVALID,
				    "%s.%s must be an array with a value for each row",
				    layout->name, layout->fields[i].name);
			return false;
		}
	}
	for (size_t position = 0; position < json_array_size(columns[0]); position++) {
		if (!decode_row(decoder, id, columns, position, error))
			return false;
	}
	return true;
}

static bool decode_info(struct profile *profile, const json_t *json, GError **error)
{
	const json_t *quality = json_object_get(json, "quality");
	struct field causes[N_TRUNCATIONS + 1] = {0};
	struct profile_info info = {0};

	for (enum truncation cause = 0; cause < N_TRUNCATIONS; cause++)
		causes[cause] =
			(struct field){truncation_name(cause), cause * sizeof(uint64_t), FIELD_U64};
	if (!fields_from_json(info_fields, json_object_get(json, "info"), NULL, &info, "info",
			      error) ||
	    !fields_from_json(quality_fields, quality, "truncated_by", &info.quality, "quality",
			      error) ||
	    !fields_from_json(causes, json_object_get(quality, "truncated_by"), NULL,
			      info.quality.truncated_by, "quality.truncated_by", error))
		return false;
	profile_set_info(profile, &info);
	return true;
}

struct profile *profile_from_json(const json_t *json, GError **error)
{
	g_autoptr(profile_t) profile = profile_new();
	struct decoder decoder = {
		.profile = profile,
		.strings = json_object_get(json, "strings"),
		.counts = {[STACKS] = STACK_EMPTY + 1, [LOCKS] = NO_LOCK + 1},
	};

	if (json_integer_value(json_object_get(json, "version")) != ENCODING_VERSION) {
		g_set_error(error, PROFILE_ERROR, PROFILE_ERROR_INVALID,
			    "the profile is not of version %d; use matching profd and profctl",
			    ENCODING_VERSION);
		return NULL;
	}

	bool ok = decode_info(profile, json, error);

	for (enum table_id id = 0; ok && id < N_TABLES; id++)
		ok = decode_table(&decoder, id, json_object_get(json, layouts[id].name), error);
	if (!ok) {
		g_prefix_error(error, "malformed profile: ");
		return NULL;
	}
	return g_steal_pointer(&profile);
}
