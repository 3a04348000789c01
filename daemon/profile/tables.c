#include "daemon/profile/tables.h"

#include "daemon/profile/stalls.h"

#include <math.h>

G_STATIC_ASSERT(sizeof(enum thread_state) == sizeof(uint32_t));

#define WAIT_FIELDS(record)                                                   \
	{"lock", offsetof(record, wait.lock), FIELD_U32},                     \
		{"holder_tid", offsetof(record, wait.holder_tid), FIELD_U32}, \
	{                                                                     \
		"wait_flags", offsetof(record, wait.flags), FIELD_U32         \
	}

/* These names are in files and stores: add to them, but never change one. */
static const struct table_layout layouts[N_TABLES] = {
	[TABLE_MODULES] = {"modules",
			   sizeof(struct profile_module),
			   0,
			   {FIELD(struct profile_module, name, FIELD_STRING),
			    FIELD(struct profile_module, path, FIELD_STRING),
			    FIELD(struct profile_module, build_id, FIELD_STRING),
			    FIELD(struct profile_module, problem, FIELD_STRING)}},
	[TABLE_FUNCTIONS] = {"functions",
			     sizeof(struct profile_function),
			     0,
			     {FIELD(struct profile_function, name, FIELD_STRING),
			      FIELD(struct profile_function, file, FIELD_STRING),
			      FIELD(struct profile_function, module, FIELD_U32),
			      FIELD(struct profile_function, kind, FIELD_U32),
			      FIELD(struct profile_function, unnamed, FIELD_BOOL)}},
	[TABLE_FRAMES] = {"frames",
			  sizeof(struct profile_frame),
			  0,
			  {FIELD(struct profile_frame, function, FIELD_U32),
			   FIELD(struct profile_frame, inlined, FIELD_BOOL),
			   FIELD(struct profile_frame, file, FIELD_STRING),
			   FIELD(struct profile_frame, line, FIELD_U32),
			   FIELD(struct profile_frame, elf_vaddr, FIELD_I64),
			   FIELD(struct profile_frame, offset, FIELD_U32),
			   FIELD(struct profile_frame, instruction, FIELD_STRING)}},
	[TABLE_STACKS] = {"stacks",
			  sizeof(struct profile_stack),
			  1,
			  {FIELD(struct profile_stack, caller, FIELD_U32),
			   FIELD(struct profile_stack, frame, FIELD_U32)}},
	[TABLE_LOCKS] = {"locks",
			 sizeof(struct profile_lock),
			 1,
			 {FIELD(struct profile_lock, kind, FIELD_U32),
			  FIELD(struct profile_lock, pid, FIELD_U32),
			  FIELD(struct profile_lock, address, FIELD_I64),
			  FIELD(struct profile_lock, name, FIELD_STRING)}},
	[TABLE_PROCESSES] = {"processes",
			     sizeof(struct profile_process),
			     0,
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
			      FIELD(struct profile_process, children_running_ns, FIELD_U64),
			      FIELD(struct profile_process, id, FIELD_I64),
			      FIELD(struct profile_process, ancestors, FIELD_STRING),
			      FIELD(struct profile_process, has_owner, FIELD_BOOL),
			      FIELD(struct profile_process, owner_uid, FIELD_U32),
			      FIELD(struct profile_process, owner_gid, FIELD_U32),
			      OPTIONAL_FIELD(struct profile_process, ended_unix_ns, FIELD_I64),
			      OPTIONAL_FIELD(struct profile_process, children_at_least,
					     FIELD_BOOL)}},
	[TABLE_THREADS] = {"threads",
			   sizeof(struct profile_thread),
			   0,
			   {FIELD(struct profile_thread, process, FIELD_U32),
			    FIELD(struct profile_thread, tid, FIELD_U32),
			    FIELD(struct profile_thread, name, FIELD_STRING),
			    FIELD(struct profile_thread, exited, FIELD_BOOL),
			    FIELD(struct profile_thread, lost, FIELD_U64),
			    OPTIONAL_FIELD(struct profile_thread, shortest_stall_ns, FIELD_U64),
			    OPTIONAL_FIELD(struct profile_thread, stalls_dropped, FIELD_U64)}},
	[TABLE_ENTRIES] = {"entries",
			   sizeof(struct profile_entry),
			   0,
			   {FIELD(struct profile_entry, thread, FIELD_U32),
			    FIELD(struct profile_entry, stack, FIELD_U32),
			    FIELD(struct profile_entry, state, FIELD_U32),
			    FIELD(struct profile_entry, title, FIELD_STRING),
			    FIELD(struct profile_entry, samples, FIELD_U64),
			    FIELD(struct profile_entry, ns, FIELD_U64),
			    WAIT_FIELDS(struct profile_entry),
			    FIELD(struct profile_entry, truncation, FIELD_U32)}},
	[TABLE_HOLDINGS] = {"holdings",
			    sizeof(struct profile_holding),
			    0,
			    {FIELD(struct profile_holding, lock, FIELD_U32),
			     FIELD(struct profile_holding, tid, FIELD_U32),
			     FIELD(struct profile_holding, name, FIELD_STRING),
			     FIELD(struct profile_holding, stack, FIELD_U32),
			     FIELD(struct profile_holding, state, FIELD_U32),
			     FIELD(struct profile_holding, samples, FIELD_U64),
			     FIELD(struct profile_holding, ns, FIELD_U64)}},
	[TABLE_PRESENCES] = {"presences",
			     sizeof(struct profile_presence),
			     0,
			     {FIELD(struct profile_presence, thread, FIELD_U32),
			      FIELD(struct profile_presence, stack, FIELD_U32),
			      FIELD(struct profile_presence, state, FIELD_U32),
			      WAIT_FIELDS(struct profile_presence),
			      FIELD(struct profile_presence, waited_ns, FIELD_U64)}},
	[TABLE_GAPS] = {"gaps",
			sizeof(struct profile_gap),
			0,
			{FIELD(struct profile_gap, since_unix_ns, FIELD_I64),
			 FIELD(struct profile_gap, until_unix_ns, FIELD_I64)}},
	[TABLE_POINTS] = {"points",
			  sizeof(struct profile_point),
			  0,
			  {FIELD(struct profile_point, series, FIELD_U32),
			   FIELD(struct profile_point, thread, FIELD_U32),
			   FIELD(struct profile_point, state, FIELD_U32),
			   FIELD(struct profile_point, bucket, FIELD_U32),
			   FIELD(struct profile_point, n_buckets, FIELD_U32),
			   FIELD(struct profile_point, mean, FIELD_U32),
			   FIELD(struct profile_point, peak, FIELD_U32),
			   FIELD(struct profile_point, peak_ms, FIELD_U32)}},
	[TABLE_STALLS] = {"stalls",
			  sizeof(struct profile_stall),
			  0,
			  {FIELD(struct profile_stall, thread, FIELD_U32),
			   FIELD(struct profile_stall, start_unix_ns, FIELD_I64),
			   FIELD(struct profile_stall, duration_ns, FIELD_U64),
			   FIELD(struct profile_stall, uncertainty_ns, FIELD_U64),
			   FIELD(struct profile_stall, usual_ns, FIELD_U64),
			   FIELD(struct profile_stall, ongoing, FIELD_BOOL),
			   FIELD(struct profile_stall, state, FIELD_U32),
			   FIELD(struct profile_stall, running_ns, FIELD_U64),
			   FIELD(struct profile_stall, runnable_ns, FIELD_U64),
			   FIELD(struct profile_stall, samples, FIELD_U64),
			   FIELD(struct profile_stall, stack, FIELD_U32),
			   FIELD(struct profile_stall, heaviest_stack, FIELD_U32),
			   FIELD(struct profile_stall, idle_stack, FIELD_U32),
			   WAIT_FIELDS(struct profile_stall),
			   FIELD(struct profile_stall, holder_name, FIELD_STRING),
			   FIELD(struct profile_stall, holder_stack, FIELD_U32),
			   FIELD(struct profile_stall, child_pid, FIELD_U32),
			   FIELD(struct profile_stall, child_command, FIELD_STRING)},
			  .optional = true},
};

static const struct table_layout info_layouts[N_INFO_PARTS] = {
	[INFO_GENERAL] = {"info",
			  sizeof(struct profile_info),
			  0,
			  {FIELD(struct profile_info, since_unix_ns, FIELD_I64),
			   FIELD(struct profile_info, until_unix_ns, FIELD_I64),
			   FIELD(struct profile_info, counts_only, FIELD_BOOL),
			   FIELD(struct profile_info, kernel_hidden, FIELD_BOOL),
			   FIELD(struct profile_info, n_cpus, FIELD_U32),
			   FIELD(struct profile_info, exported_with, FIELD_STRING),
			   FIELD(struct profile_info, exported_states, FIELD_U32)}},
	[INFO_QUALITY] = {"quality",
			  sizeof(struct profile_quality),
			  0,
			  {FIELD(struct profile_quality, samples, FIELD_U64),
			   FIELD(struct profile_quality, lost, FIELD_U64),
			   FIELD(struct profile_quality, truncated, FIELD_U64),
			   FIELD(struct profile_quality, unnamed, FIELD_U64),
			   FIELD(struct profile_quality, cpu_hz, FIELD_DOUBLE),
			   FIELD(struct profile_quality, sweep_hz, FIELD_DOUBLE)}},
	[INFO_TRUNCATIONS] = {"truncated_by", sizeof(uint64_t), 0, {{"samples", 0, FIELD_U64}}},
	[INFO_AXES] = {"axes",
		       sizeof(struct profile_axis),
		       0,
		       {FIELD(struct profile_axis, since_unix_ns, FIELD_I64),
			FIELD(struct profile_axis, until_unix_ns, FIELD_I64),
			FIELD(struct profile_axis, n_buckets, FIELD_U32)}},
};

const struct table_layout *info_layout(enum info_part part)
{
	return &info_layouts[part];
}

const struct table_layout *table_layout(enum table_id id)
{
	return &layouts[id];
}

GArray *table_rows_new(const struct table_layout *layout)
{
	return g_array_set_size(g_array_new(false, true, layout->row_size), layout->n_implied);
}

struct tables profile_tables(const struct profile *profile)
{
	struct tables tables;

	tables.rows[TABLE_MODULES] = profile_modules(profile, &tables.counts[TABLE_MODULES]);
	tables.rows[TABLE_FUNCTIONS] = profile_functions(profile, &tables.counts[TABLE_FUNCTIONS]);
	tables.rows[TABLE_FRAMES] = profile_frames(profile, &tables.counts[TABLE_FRAMES]);
	tables.rows[TABLE_STACKS] = profile_stacks(profile, &tables.counts[TABLE_STACKS]);
	tables.rows[TABLE_LOCKS] = profile_locks(profile, &tables.counts[TABLE_LOCKS]);
	tables.rows[TABLE_PROCESSES] = profile_processes(profile, &tables.counts[TABLE_PROCESSES]);
	tables.rows[TABLE_THREADS] = profile_threads(profile, &tables.counts[TABLE_THREADS]);
	tables.rows[TABLE_ENTRIES] = profile_entries(profile, &tables.counts[TABLE_ENTRIES]);
	tables.rows[TABLE_HOLDINGS] = profile_holdings(profile, &tables.counts[TABLE_HOLDINGS]);
	tables.rows[TABLE_PRESENCES] = profile_presences(profile, &tables.counts[TABLE_PRESENCES]);
	tables.rows[TABLE_GAPS] = profile_gaps(profile, &tables.counts[TABLE_GAPS]);
	tables.rows[TABLE_POINTS] = profile_points(profile, &tables.counts[TABLE_POINTS]);
	tables.rows[TABLE_STALLS] = profile_stalls(profile, &tables.counts[TABLE_STALLS]);
	return tables;
}

/* A 32-bit field that must be below a table's length, or else below a constant. */
struct bound {
	enum table_id table;
	const char *field;
	enum table_id rows_of;
	uint32_t limit;
};

static const struct bound bounds[] = {
	{TABLE_FUNCTIONS, "module", TABLE_MODULES},
	{TABLE_FUNCTIONS, "kind", .limit = FUNCTION_MARKER + 1},
	{TABLE_FRAMES, "function", TABLE_FUNCTIONS},
	{TABLE_STACKS, "caller", TABLE_STACKS},
	{TABLE_STACKS, "frame", TABLE_FRAMES},
	{TABLE_LOCKS, "kind", .limit = N_LOCK_KINDS},
	{TABLE_THREADS, "process", TABLE_PROCESSES},
	{TABLE_ENTRIES, "thread", TABLE_THREADS},
	{TABLE_ENTRIES, "stack", TABLE_STACKS},
	{TABLE_ENTRIES, "state", .limit = N_THREAD_STATES},
	{TABLE_ENTRIES, "lock", TABLE_LOCKS},
	{TABLE_ENTRIES, "truncation", .limit = N_TRUNCATIONS + 1},
	{TABLE_HOLDINGS, "lock", TABLE_LOCKS},
	{TABLE_HOLDINGS, "stack", TABLE_STACKS},
	{TABLE_HOLDINGS, "state", .limit = N_THREAD_STATES},
	{TABLE_PRESENCES, "thread", TABLE_THREADS},
	{TABLE_PRESENCES, "stack", TABLE_STACKS},
	{TABLE_PRESENCES, "state", .limit = N_THREAD_STATES},
	{TABLE_PRESENCES, "lock", TABLE_LOCKS},
	{TABLE_POINTS, "series", .limit = N_SERIES},
	{TABLE_POINTS, "thread", TABLE_THREADS},
	{TABLE_POINTS, "state", .limit = N_THREAD_STATES},
	{TABLE_STALLS, "thread", TABLE_THREADS},
	{TABLE_STALLS, "state", .limit = N_THREAD_STATES},
	{TABLE_STALLS, "stack", TABLE_STACKS},
	{TABLE_STALLS, "heaviest_stack", TABLE_STACKS},
	{TABLE_STALLS, "idle_stack", TABLE_STACKS},
	{TABLE_STALLS, "holder_stack", TABLE_STACKS},
	{TABLE_STALLS, "lock", TABLE_LOCKS},
};

static bool bound_check(const struct bound *bound, const struct tables *tables, uint32_t first,
			GError **error)
{
	const struct table_layout *layout = &layouts[bound->table];
	const struct field *field = layout->fields;
	const char *rows = tables->rows[bound->table];
	bool to_own_table = !bound->limit && bound->rows_of == bound->table;
	uint32_t limit = bound->limit ? bound->limit : tables->counts[bound->rows_of];

	while (!g_str_equal(field->name, bound->field))
		field++;
	for (uint32_t i = MAX(first, layout->n_implied); i < tables->counts[bound->table]; i++) {
		const uint32_t *value = (const void *)(rows + i * layout->row_size + field->offset);

		if (*value >= (to_own_table ? i : limit)) {
			g_set_error(error, PROFILE_ERROR, PROFILE_ERROR_INVALID,
				    "%s.%s[%u] is out of range", layout->name, field->name,
				    i - layout->n_implied);
			return false;
		}
	}
	return true;
}

static bool stalls_check(const struct tables *tables, uint32_t first, GError **error)
{
	for (uint32_t i = first; i < tables->counts[TABLE_STALLS]; i++) {
		if (stall_is_sound(tables_row(tables, TABLE_STALLS, i)))
			continue;
		g_set_error(error, PROFILE_ERROR, PROFILE_ERROR_INVALID,
			    "the times of stalls[%u] are out of range", i);
		return false;
	}
	return true;
}

bool tables_check(const struct tables *tables, enum table_id id, uint32_t first, GError **error)
{
	for (size_t i = 0; i < G_N_ELEMENTS(bounds); i++) {
		if (bounds[i].table == id && !bound_check(&bounds[i], tables, first, error))
			return false;
	}
	return id != TABLE_STALLS || stalls_check(tables, first, error);
}

/* False if the row repeats an earlier one, which would shift the indexes of all that follow. */
static bool row_add(struct profile *profile, enum table_id id, const void *row, uint32_t index)
{
	const struct profile_stack *stack = row;

	switch (id) {
	case TABLE_MODULES:
		return profile_intern_module(profile, row) == index;
	case TABLE_FUNCTIONS:
		return profile_intern_function(profile, row) == index;
	case TABLE_FRAMES:
		return profile_intern_frame(profile, row) == index;
	case TABLE_STACKS:
		return profile_intern_stack(profile, stack->caller, stack->frame) == index;
	case TABLE_LOCKS:
		return profile_intern_lock(profile, row) == index;
	case TABLE_PROCESSES:
		return profile_add_process(profile, row) == index;
	case TABLE_THREADS:
		return profile_add_thread(profile, row) == index;
	case TABLE_ENTRIES:
		profile_add_entry(profile, row);
		break;
	case TABLE_HOLDINGS:
		profile_add_holding(profile, row);
		break;
	case TABLE_PRESENCES:
		profile_add_presence(profile, row);
		break;
	case TABLE_STALLS:
		profile_add_stall(profile, row);
		break;
	case TABLE_GAPS:
		profile_add_gap(profile, row);
		break;
	default:
		profile_add_point(profile, row);
	}
	return true;
}

static bool series_fit(const struct tables *tables, const struct profile_axis *axes)
{
	const struct profile_point *points = tables->rows[TABLE_POINTS];

	for (enum series_id id = 0; id < N_SERIES; id++) {
		if (axes[id].n_buckets > SERIES_MAX_BUCKETS || axes[id].since_unix_ns < 0 ||
		    axes[id].until_unix_ns < axes[id].since_unix_ns)
			return false;
	}
	for (uint32_t i = 0; i < tables->counts[TABLE_POINTS]; i++) {
		if (!points[i].n_buckets || (uint64_t)points[i].bucket + points[i].n_buckets >
						    axes[points[i].series].n_buckets)
			return false;
	}
	return true;
}

static bool info_check(const struct profile_info *info, GError **error)
{
	if (isfinite(info->quality.cpu_hz) && isfinite(info->quality.sweep_hz) &&
	    info->since_unix_ns >= 0 && info->until_unix_ns >= info->since_unix_ns)
		return true;
	g_set_error(error, PROFILE_ERROR, PROFILE_ERROR_INVALID,
		    "its period or rates are malformed");
	return false;
}

struct profile *profile_from_tables(const struct tables *tables, const struct profile_info *info,
				    GError **error)
{
	g_autoptr(profile_t) profile = profile_new();

	if (info && !info_check(info, error))
		return NULL;
	for (enum table_id id = 0; id < N_TABLES; id++) {
		if (!tables_check(tables, id, 0, error))
			return NULL;
		for (uint32_t i = layouts[id].n_implied; i < tables->counts[id]; i++) {
			if (row_add(profile, id, tables_row(tables, id, i), i))
				continue;
			g_set_error(error, PROFILE_ERROR, PROFILE_ERROR_INVALID,
				    "row %u of %s repeats an earlier one",
				    i - layouts[id].n_implied, layouts[id].name);
			return NULL;
		}
	}
	if (info)
		profile_set_info(profile, info);
	if (!series_fit(tables, profile_get_info(profile)->axes)) {
		g_set_error(error, PROFILE_ERROR, PROFILE_ERROR_INVALID,
			    "points.bucket is out of range");
		return NULL;
	}
	return g_steal_pointer(&profile);
}

struct profile *profile_decode(table_decoder *decode, const void *source,
			       const struct profile_info *info, GError **error)
{
	g_autoptr(GPtrArray) arrays = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
	struct tables tables;

	for (enum table_id id = 0; id < N_TABLES; id++) {
		GArray *rows = table_rows_new(&layouts[id]);

		g_ptr_array_add(arrays, rows);
		if (!decode(source, &layouts[id], rows, error))
			return NULL;
		tables.rows[id] = rows->data;
		tables.counts[id] = rows->len;
	}
	return profile_from_tables(&tables, info, error);
}
