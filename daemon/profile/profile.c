#include "daemon/profile/profile.h"

#include "daemon/profile/row_index.h"
#include "daemon/profile/row_keys.h"
#include "daemon/profile/stalls.h"
#include "daemon/profile/string_set.h"

#include <string.h>

struct table {
	GArray *rows;
	struct row_index index;
};

struct profile {
	struct profile_info info;
	struct string_set *strings;
	struct table modules;
	struct table functions;
	struct table frames;
	struct table stacks;
	struct table entries;
	struct table locks;
	struct table holdings;
	GArray *processes;
	GArray *threads;
	GArray *presences;
	GArray *stalls;
	GArray *gaps;
	GArray *points;
};

G_DEFINE_QUARK(profd_profile_error, profile_error)

/* How many entries are looked up together, so that their misses of the cache overlap. */
#define ENTRY_BATCH 64

struct search {
	const void *rows;
	row_key_fn *key_of;
	struct row_key key;
};

__attribute__((always_inline)) static inline bool search_matches(const void *data, uint32_t index)
{
	const struct search *search = data;
	struct row_key key = search->key_of(search->rows, index);
	uint64_t difference = 0;

#pragma GCC unroll 5
	for (size_t i = 0; i < G_N_ELEMENTS(key.words); i++)
		difference |= key.words[i] ^ search->key.words[i];
	return !difference;
}

static void table_init(struct table *table, size_t row_size)
{
	table->rows = g_array_new(false, false, row_size);
}

static void table_clear(struct table *table)
{
	g_array_unref(table->rows);
	row_index_clear(&table->index);
}

__attribute__((always_inline)) static inline uint32_t
table_intern_hashed(struct table *table, row_key_fn *key_of, const void *row, uint32_t hash)
{
	struct search search = {table->rows->data, key_of, key_of(row, 0)};
	uint32_t index =
		row_index_intern(&table->index, hash, search_matches, &search, table->rows->len);

	if (index == table->rows->len)
		g_array_append_vals(table->rows, row, 1);
	return index;
}

__attribute__((always_inline)) static inline uint32_t
table_intern(struct table *table, row_key_fn *key_of, const void *row)
{
	return table_intern_hashed(table, key_of, row, row_key_hash(key_of(row, 0)));
}

static const char *intern_optional(struct profile *profile, const char *text)
{
	return text ? string_set_intern(profile->strings, text) : NULL;
}

static const char *intern_required(struct profile *profile, const char *text)
{
	return intern_optional(profile, text ? text : "");
}

struct profile *profile_new(void)
{
	struct profile *profile = g_new0(struct profile, 1);

	profile->strings = string_set_new();
	table_init(&profile->modules, sizeof(struct profile_module));
	table_init(&profile->functions, sizeof(struct profile_function));
	table_init(&profile->frames, sizeof(struct profile_frame));
	table_init(&profile->entries, sizeof(struct profile_entry));
	table_init(&profile->stacks, sizeof(struct profile_stack));
	g_array_append_vals(profile->stacks.rows, &(struct profile_stack){0}, 1); /* STACK_EMPTY */
	profile->processes = g_array_new(false, false, sizeof(struct profile_process));
	profile->threads = g_array_new(false, false, sizeof(struct profile_thread));
	profile->presences = g_array_new(false, false, sizeof(struct profile_presence));
	profile->stalls = g_array_new(false, false, sizeof(struct profile_stall));
	profile->gaps = g_array_new(false, false, sizeof(struct profile_gap));
	profile->points = g_array_new(false, false, sizeof(struct profile_point));
	table_init(&profile->locks, sizeof(struct profile_lock));
	table_init(&profile->holdings, sizeof(struct profile_holding));
	profile_intern_lock(profile, &(struct profile_lock){LOCK_NONE});
	return profile;
}

void profile_free(struct profile *profile)
{
	if (!profile)
		return;
	string_set_free(profile->strings);
	table_clear(&profile->modules);
	table_clear(&profile->functions);
	table_clear(&profile->frames);
	table_clear(&profile->stacks);
	table_clear(&profile->entries);
	table_clear(&profile->locks);
	table_clear(&profile->holdings);
	g_array_unref(profile->presences);
	g_array_unref(profile->stalls);
	g_array_unref(profile->gaps);
	g_array_unref(profile->points);
	g_array_unref(profile->processes);
	g_array_unref(profile->threads);
	g_free(profile);
}

static void array_reserve(GArray *array, uint32_t n_rows)
{
	uint32_t length = array->len;

	g_array_set_size(g_array_set_size(array, MAX(n_rows, length)), length);
}

void profile_reserve(struct profile *profile, uint32_t n_frames, uint32_t n_stacks,
		     uint32_t n_entries)
{
	array_reserve(profile->frames.rows, n_frames);
	array_reserve(profile->stacks.rows, n_stacks);
	array_reserve(profile->entries.rows, n_entries);
	row_index_reserve(&profile->frames.index, n_frames);
	row_index_reserve(&profile->entries.index, n_entries);
}

const struct profile_info *profile_get_info(const struct profile *profile)
{
	return &profile->info;
}

void profile_set_info(struct profile *profile, const struct profile_info *info)
{
	profile->info = *info;
	profile->info.exported_with = intern_optional(profile, info->exported_with);
}

uint32_t profile_intern_module(struct profile *profile, const struct profile_module *module)
{
	struct profile_module row = {
		.name = intern_required(profile, module->name),
		.path = intern_optional(profile, module->path),
		.build_id = intern_optional(profile, module->build_id),
		.problem = intern_optional(profile, module->problem),
	};

	return table_intern(&profile->modules, module_key, &row);
}

uint32_t profile_intern_function(struct profile *profile, const struct profile_function *function)
{
	struct profile_function row = *function;

	g_assert(row.module < profile->modules.rows->len);
	row.name = intern_required(profile, row.name);
	row.file = intern_optional(profile, row.file);
	return table_intern(&profile->functions, function_key, &row);
}

uint32_t profile_intern_frame(struct profile *profile, const struct profile_frame *frame)
{
	struct profile_frame row = *frame;

	g_assert(row.function < profile->functions.rows->len);
	row.file = intern_optional(profile, row.file);
	row.instruction = intern_optional(profile, row.instruction);
	return table_intern(&profile->frames, frame_key, &row);
}

uint32_t profile_intern_marker(struct profile *profile, const char *marker)
{
	struct profile_function function = {
		.name = marker,
		.module = profile_intern_module(profile, &(struct profile_module){.name = ""}),
		.kind = FUNCTION_MARKER,
	};
	struct profile_frame frame = {.function = profile_intern_function(profile, &function)};

	return profile_intern_frame(profile, &frame);
}

uint32_t profile_intern_stack(struct profile *profile, uint32_t caller, uint32_t frame)
{
	GArray *rows = profile->stacks.rows;
	struct profile_stack row = {caller, frame};

	g_assert(caller < rows->len && frame < profile->frames.rows->len);
	/* Most stacks stand right after their caller. They are found there, not in the index. */
	if (caller + 1 == rows->len)
		g_array_append_val(rows, row);
	if (memcmp(&g_array_index(rows, struct profile_stack, caller + 1), &row, sizeof(row)) == 0)
		return caller + 1;
	return table_intern(&profile->stacks, stack_key, &row);
}

void profile_set_process(struct profile *profile, uint32_t index,
			 const struct profile_process *process)
{
	struct profile_process row = *process;

	row.comm = intern_required(profile, row.comm);
	row.exe = intern_optional(profile, row.exe);
	row.cmdline = intern_optional(profile, row.cmdline);
	row.cgroup = intern_optional(profile, row.cgroup);
	row.unit = intern_optional(profile, row.unit);
	row.container = intern_optional(profile, row.container);
	row.ancestors = intern_optional(profile, row.ancestors);
	g_array_index(profile->processes, struct profile_process, index) = row;
}

uint32_t profile_add_process(struct profile *profile, const struct profile_process *process)
{
	struct profile_process row = *process;

	g_array_append_val(profile->processes, row);
	profile_set_process(profile, profile->processes->len - 1, &row);
	return profile->processes->len - 1;
}

void profile_set_thread(struct profile *profile, uint32_t index,
			const struct profile_thread *thread)
{
	struct profile_thread row = *thread;

	g_assert(row.process < profile->processes->len);
	row.name = intern_required(profile, row.name);
	g_array_index(profile->threads, struct profile_thread, index) = row;
}

uint32_t profile_add_thread(struct profile *profile, const struct profile_thread *thread)
{
	struct profile_thread row = *thread;

	g_array_append_val(profile->threads, row);
	profile_set_thread(profile, profile->threads->len - 1, &row);
	return profile->threads->len - 1;
}

uint32_t profile_intern_lock(struct profile *profile, const struct profile_lock *lock)
{
	struct profile_lock row = {lock->kind, lock->pid, lock->address,
				   intern_optional(profile, lock->name)};

	return table_intern(&profile->locks, lock_key, &row);
}

void profile_add_holding(struct profile *profile, const struct profile_holding *holding)
{
	struct profile_holding row = {holding->lock, holding->tid,
				      intern_required(profile, holding->name), holding->stack,
				      holding->state};

	g_assert(row.lock < profile->locks.rows->len && row.stack < profile->stacks.rows->len);

	uint32_t index = table_intern(&profile->holdings, holding_key, &row);
	struct profile_holding *sum =
		&g_array_index(profile->holdings.rows, struct profile_holding, index);

	sum->samples += holding->samples;
	sum->ns += holding->ns;
}

void profile_add_presence(struct profile *profile, const struct profile_presence *presence)
{
	g_assert(presence->thread < profile->threads->len &&
		 presence->stack < profile->stacks.rows->len &&
		 presence->wait.lock < profile->locks.rows->len);
	g_array_append_vals(profile->presences, presence, 1);
}

void profile_add_stall(struct profile *profile, const struct profile_stall *stall)
{
	struct profile_stall row = *stall;

	g_assert(row.thread < profile->threads->len && row.wait.lock < profile->locks.rows->len &&
		 MAX(MAX(row.stack, row.heaviest_stack), MAX(row.idle_stack, row.holder_stack)) <
			 profile->stacks.rows->len);
	row.holder_name = intern_optional(profile, row.holder_name);
	row.child_command = intern_optional(profile, row.child_command);
	g_array_append_val(profile->stalls, row);
}

GArray *profile_take_stalls(struct profile *profile)
{
	GArray *rows = profile->stalls;

	profile->stalls = g_array_new(false, false, sizeof(struct profile_stall));
	return rows;
}

void profile_add_gap(struct profile *profile, const struct profile_gap *gap)
{
	g_array_append_vals(profile->gaps, gap, 1);
}

void profile_add_point(struct profile *profile, const struct profile_point *point)
{
	g_assert(point->thread < profile->threads->len);
	g_array_append_vals(profile->points, point, 1);
}

static void profile_add_batch(struct profile *profile, const struct profile_entry *entries,
			      uint32_t count)
{
	struct table *table = &profile->entries;
	struct profile_entry rows[ENTRY_BATCH];
	uint32_t hashes[ENTRY_BATCH];

	row_index_reserve(&table->index, table->rows->len + count);
	for (uint32_t i = 0; i < count; i++) {
		struct profile_entry *row = &rows[i];

		*row = entries[i];
		g_assert(row->thread < profile->threads->len &&
			 row->stack < profile->stacks.rows->len &&
			 row->wait.lock < profile->locks.rows->len);
		if (row->title)
			row->title = i && row->title == entries[i - 1].title
					     ? rows[i - 1].title
					     : intern_optional(profile, row->title);
		row->samples = row->ns = 0;
		hashes[i] = row_key_hash(entry_key(row, 0));
		__builtin_prefetch(row_index_home(&table->index, hashes[i]));
	}
	for (uint32_t i = 0; i < count; i++) {
		uint32_t number = row_index_guess(&table->index, hashes[i])->number;

		if (number) {
			const struct profile_entry *likely =
				&g_array_index(table->rows, struct profile_entry, number - 1);

			__builtin_prefetch(likely);
			__builtin_prefetch(&likely->truncation);
		}
	}
	for (uint32_t i = 0; i < count; i++) {
		uint32_t index = table_intern_hashed(table, entry_key, &rows[i], hashes[i]);
		struct profile_entry *sum =
			&g_array_index(table->rows, struct profile_entry, index);

		sum->samples += entries[i].samples;
		sum->ns += entries[i].ns;
	}
}

void profile_add_entries(struct profile *profile, const struct profile_entry *entries,
			 uint32_t count)
{
	for (uint32_t i = 0; i < count; i += ENTRY_BATCH)
		profile_add_batch(profile, entries + i, MIN(count - i, ENTRY_BATCH));
}

void profile_add_entry(struct profile *profile, const struct profile_entry *entry)
{
	profile_add_batch(profile, entry, 1);
}

static const void *array_rows(const GArray *array, uint32_t *count)
{
	if (count)
		*count = array->len;
	return array->data;
}

const struct profile_module *profile_modules(const struct profile *profile, uint32_t *count)
{
	return array_rows(profile->modules.rows, count);
}

const struct profile_function *profile_functions(const struct profile *profile, uint32_t *count)
{
	return array_rows(profile->functions.rows, count);
}

const struct profile_frame *profile_frames(const struct profile *profile, uint32_t *count)
{
	return array_rows(profile->frames.rows, count);
}

const struct profile_stack *profile_stacks(const struct profile *profile, uint32_t *count)
{
	return array_rows(profile->stacks.rows, count);
}

const struct profile_process *profile_processes(const struct profile *profile, uint32_t *count)
{
	return array_rows(profile->processes, count);
}

const struct profile_thread *profile_threads(const struct profile *profile, uint32_t *count)
{
	return array_rows(profile->threads, count);
}

const struct profile_entry *profile_entries(const struct profile *profile, uint32_t *count)
{
	return array_rows(profile->entries.rows, count);
}

const struct profile_lock *profile_locks(const struct profile *profile, uint32_t *count)
{
	return array_rows(profile->locks.rows, count);
}

const struct profile_holding *profile_holdings(const struct profile *profile, uint32_t *count)
{
	return array_rows(profile->holdings.rows, count);
}

const struct profile_presence *profile_presences(const struct profile *profile, uint32_t *count)
{
	return array_rows(profile->presences, count);
}

const struct profile_stall *profile_stalls(const struct profile *profile, uint32_t *count)
{
	return array_rows(profile->stalls, count);
}

const struct profile_gap *profile_gaps(const struct profile *profile, uint32_t *count)
{
	return array_rows(profile->gaps, count);
}

const struct profile_point *profile_points(const struct profile *profile, uint32_t *count)
{
	return array_rows(profile->points, count);
}
