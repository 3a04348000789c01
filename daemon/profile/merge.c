#include "daemon/profile/merge.h"

#include "daemon/profile/stalls.h"

#include <string.h>

/* Stacks are fetched into the cache for so many entries at once, and so many frames deep. */
#define WARM_ENTRIES 64
#define WARM_DEPTH 6

struct name_map {
	struct profile *to;
	const struct tables *from;
	bool drop_kernel;
	GArray *copies[N_NAME_TABLES]; /* each row's index in @to plus one, or 0 */
	GArray *path;
};

struct identity {
	uint64_t number;
	uint64_t owner; /* of a thread, its process */
	char *name;	/* only of a thread without a TID */
};

struct merger {
	struct profile *to;
	bool by_owner;
	GHashTable *processes; /* struct identity to index plus one, like the next */
	GHashTable *threads;
};

struct name_map *name_map_new(struct profile *to, const struct tables *from, bool drop_kernel)
{
	struct name_map map = {to, from, drop_kernel,
			       .path = g_array_new(false, false, sizeof(uint32_t))};

	for (enum table_id id = 0; id < N_NAME_TABLES; id++)
		map.copies[id] = g_array_new(false, true, sizeof(uint32_t));
	return g_memdup2(&map, sizeof(map));
}

void name_map_free(struct name_map *map)
{
	if (!map)
		return;
	for (enum table_id id = 0; id < N_NAME_TABLES; id++)
		g_array_unref(map->copies[id]);
	g_array_unref(map->path);
	g_free(map);
}

static uint32_t *map_slots(struct name_map *map, enum table_id id)
{
	return (void *)g_array_set_size(map->copies[id], map->from->counts[id])->data;
}

static uint32_t *map_slot(struct name_map *map, enum table_id id, uint32_t index)
{
	if (index >= map->copies[id]->len)
		g_array_set_size(map->copies[id], map->from->counts[id]);
	return &g_array_index(map->copies[id], uint32_t, index);
}

static uint32_t map_module(struct name_map *map, uint32_t module)
{
	uint32_t *slot = map_slot(map, TABLE_MODULES, module);

	if (!*slot)
		*slot = profile_intern_module(map->to,
					      tables_row(map->from, TABLE_MODULES, module)) +
			1;
	return *slot - 1;
}

uint32_t name_map_function(struct name_map *map, uint32_t function)
{
	const struct profile_function *functions = map->from->rows[TABLE_FUNCTIONS];
	uint32_t *slot = map_slot(map, TABLE_FUNCTIONS, function);

	if (!*slot) {
		struct profile_function row = functions[function];

		row.module = map_module(map, row.module);
		*slot = profile_intern_function(map->to, &row) + 1;
	}
	return *slot - 1;
}

static uint32_t map_push_frame(struct name_map *map, uint32_t caller, uint32_t frame)
{
	const struct profile_function *functions = map->from->rows[TABLE_FUNCTIONS];
	const struct profile_frame *frames = map->from->rows[TABLE_FRAMES];
	uint32_t *slot = map_slot(map, TABLE_FRAMES, frame);

	if (!*slot) {
		struct profile_frame row = frames[frame];

		if (map->drop_kernel && functions[row.function].kind == FUNCTION_KERNEL)
			return caller;
		row.function = name_map_function(map, row.function);
		*slot = profile_intern_frame(map->to, &row) + 1;
	}
	return profile_intern_stack(map->to, caller, *slot - 1);
}

uint32_t name_map_stack(struct name_map *map, uint32_t stack)
{
	const struct profile_stack *stacks = map->from->rows[TABLE_STACKS];
	const GArray *known = map->copies[TABLE_STACKS];
	uint32_t at = stack;

	if (stack < known->len && g_array_index(known, uint32_t, stack) > STACK_EMPTY + 1)
		return g_array_index(known, uint32_t, stack) - 1;
	g_array_set_size(map->path, 0);
	for (; at != STACK_EMPTY && !*map_slot(map, TABLE_STACKS, at); at = stacks[at].caller)
		g_array_append_val(map->path, at);

	uint32_t copy = at == STACK_EMPTY ? STACK_EMPTY : *map_slot(map, TABLE_STACKS, at) - 1;

	for (uint32_t i = map->path->len; i-- > 0;) {
		at = g_array_index(map->path, uint32_t, i);
		copy = map_push_frame(map, copy, stacks[at].frame);
		*map_slot(map, TABLE_STACKS, at) = copy + 1;
	}
	if (copy != STACK_EMPTY || stack == STACK_EMPTY)
		return copy;
	return profile_intern_stack(map->to, STACK_EMPTY,
				    profile_intern_marker(map->to, MARKER_UNAVAILABLE));
}

/* The walk up one stack waits for memory at each step. Many walks side by side wait together. */
static void map_warm(struct name_map *map, const struct profile_entry *entries, uint32_t count)
{
	const struct profile_stack *stacks = map->from->rows[TABLE_STACKS];
	const struct profile_frame *frames = map->from->rows[TABLE_FRAMES];
	const uint32_t *stack_copies = map_slots(map, TABLE_STACKS);
	const uint32_t *frame_copies = map_slots(map, TABLE_FRAMES);
	uint32_t walks[WARM_ENTRIES] = {0};

	for (uint32_t i = 0; i < count; i++)
		walks[i] = entries[i].stack;
	for (int depth = 0; count && depth < WARM_DEPTH; depth++) {
		uint32_t n_unknown = 0;

		for (uint32_t i = 0; i < count; i++) {
			uint32_t at = walks[i];

			walks[n_unknown] = at;
			n_unknown += (at != STACK_EMPTY) & !stack_copies[at];
		}
		count = n_unknown;
		for (uint32_t i = 0; i < count; i++) {
			struct profile_stack stack = stacks[walks[i]];

			__builtin_prefetch(&frame_copies[stack.frame]);
			__builtin_prefetch(&frames[stack.frame]);
			walks[i] = stack.caller;
		}
	}
}

void name_map_entry_stacks(struct name_map *map, struct profile_entry *entries, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++) {
		if (i % WARM_ENTRIES == 0)
			map_warm(map, &entries[i], MIN(count - i, WARM_ENTRIES));
		entries[i].stack = name_map_stack(map, entries[i].stack);
	}
}

uint32_t name_map_lock(struct name_map *map, uint32_t lock)
{
	uint32_t *slot = map_slot(map, TABLE_LOCKS, lock);

	if (!*slot)
		*slot = profile_intern_lock(map->to, tables_row(map->from, TABLE_LOCKS, lock)) + 1;
	return *slot - 1;
}

void name_map_stall(struct name_map *map, struct profile_stall *stall)
{
	stall->stack = name_map_stack(map, stall->stack);
	stall->heaviest_stack = name_map_stack(map, stall->heaviest_stack);
	stall->idle_stack = name_map_stack(map, stall->idle_stack);
	stall->holder_stack = name_map_stack(map, stall->holder_stack);
	stall->wait.lock = name_map_lock(map, stall->wait.lock);
}

static guint identity_hash(const void *data)
{
	const struct identity *identity = data;

	return identity->number + identity->owner * 31 +
	       (identity->name ? g_str_hash(identity->name) : 0);
}

static gboolean identity_equal(const void *first, const void *second)
{
	const struct identity *a = first, *b = second;

	return a->number == b->number && a->owner == b->owner && g_strcmp0(a->name, b->name) == 0;
}

static void identity_free(void *data)
{
	g_free(((struct identity *)data)->name);
	g_free(data);
}

/* MERGER_ABSENT is what 0 less one comes to. */
static uint32_t identity_find(GHashTable *table, struct identity identity)
{
	return GPOINTER_TO_UINT(g_hash_table_lookup(table, &identity)) - 1;
}

static uint32_t identity_insert(GHashTable *table, struct identity identity, uint32_t index)
{
	identity.name = g_strdup(identity.name);
	g_hash_table_insert(table, g_memdup2(&identity, sizeof(identity)),
			    GUINT_TO_POINTER(index + 1));
	return index;
}

static struct identity process_identity(const struct merger *merger,
					const struct profile_process *process)
{
	uint64_t owner = (uint64_t)process->owner_uid << 32 | process->owner_gid;

	return (struct identity){process->id,
				 merger->by_owner && process->has_owner ? owner : UINT64_MAX};
}

static struct identity thread_identity(uint32_t process, const struct profile_thread *thread)
{
	return (struct identity){thread->tid, process, thread->tid ? NULL : (char *)thread->name};
}

struct merger *merger_new(struct profile *to, bool by_owner)
{
	struct merger merger = {
		to,
		by_owner,
		g_hash_table_new_full(identity_hash, identity_equal, identity_free, NULL),
		g_hash_table_new_full(identity_hash, identity_equal, identity_free, NULL),
	};
	uint32_t n_processes, n_threads;
	const struct profile_process *processes = profile_processes(to, &n_processes);
	const struct profile_thread *threads = profile_threads(to, &n_threads);

	for (uint32_t i = 0; i < n_processes; i++)
		identity_insert(merger.processes, process_identity(&merger, &processes[i]), i);
	for (uint32_t i = 0; i < n_threads; i++)
		identity_insert(merger.threads, thread_identity(threads[i].process, &threads[i]),
				i);
	return g_memdup2(&merger, sizeof(merger));
}

void merger_free(struct merger *merger)
{
	if (!merger)
		return;
	g_hash_table_unref(merger->processes);
	g_hash_table_unref(merger->threads);
	g_free(merger);
}

uint32_t merger_add_process(struct merger *merger, const struct profile_process *process)
{
	struct identity identity = process_identity(merger, process);
	uint32_t index = process->id ? identity_find(merger->processes, identity) : MERGER_ABSENT;

	if (index == MERGER_ABSENT)
		return identity_insert(merger->processes, identity,
				       profile_add_process(merger->to, process));

	const struct profile_process *known = &profile_processes(merger->to, NULL)[index];
	struct profile_process sum = *process;

	sum.has_owner &= known->has_owner && known->owner_uid == sum.owner_uid &&
			 known->owner_gid == sum.owner_gid;
	sum.exe = sum.exe ? sum.exe : known->exe;
	sum.cmdline = sum.cmdline ? sum.cmdline : known->cmdline;
	sum.children_at_least |= known->children_at_least || (sum.n_children && known->n_children);
	sum.n_children = MAX(sum.n_children, known->n_children);
	sum.children_running_ns += known->children_running_ns;
	profile_set_process(merger->to, index, &sum);
	return index;
}

uint32_t merger_add_thread(struct merger *merger, const struct profile_thread *thread)
{
	struct identity identity = thread_identity(thread->process, thread);
	uint32_t index = identity_find(merger->threads, identity);
	struct profile_thread sum = *thread;

	if (index == MERGER_ABSENT)
		return identity_insert(merger->threads, identity,
				       profile_add_thread(merger->to, thread));

	const struct profile_thread *known = &profile_threads(merger->to, NULL)[index];

	sum.lost += known->lost;
	sum.stalls_dropped += known->stalls_dropped;
	sum.shortest_stall_ns = MAX(sum.shortest_stall_ns, known->shortest_stall_ns);
	profile_set_thread(merger->to, index, &sum);
	return index;
}

uint32_t merger_find_thread(const struct merger *merger, const struct profile *from,
			    uint32_t thread)
{
	const struct profile_thread *row = &profile_threads(from, NULL)[thread];
	const struct profile_process *process = &profile_processes(from, NULL)[row->process];
	uint32_t index = identity_find(merger->processes, process_identity(merger, process));

	if (!process->id || index == MERGER_ABSENT)
		return MERGER_ABSENT;
	return identity_find(merger->threads, thread_identity(index, row));
}

static uint32_t *merger_add_threads(struct merger *merger, const struct tables *from)
{
	const struct profile_thread *threads = from->rows[TABLE_THREADS];
	g_autofree uint32_t *processes = g_new0(uint32_t, from->counts[TABLE_PROCESSES] + 1);
	uint32_t *copies = g_new0(uint32_t, from->counts[TABLE_THREADS] + 1);

	for (uint32_t i = 0; i < from->counts[TABLE_PROCESSES]; i++)
		processes[i] = merger_add_process(merger, tables_row(from, TABLE_PROCESSES, i));
	for (uint32_t i = 0; i < from->counts[TABLE_THREADS]; i++) {
		struct profile_thread thread = threads[i];

		thread.process = processes[thread.process];
		copies[i] = merger_add_thread(merger, &thread);
	}
	return copies;
}

void merger_add_profile(struct merger *merger, const struct profile *from)
{
	struct tables tables = profile_tables(from);
	g_autoptr(name_map_t) names = name_map_new(merger->to, &tables, false);
	g_autofree uint32_t *threads = merger_add_threads(merger, &tables);

	for (uint32_t i = 0; i < tables.counts[TABLE_ENTRIES]; i++) {
		struct profile_entry entry = profile_entries(from, NULL)[i];

		entry.thread = threads[entry.thread];
		entry.stack = name_map_stack(names, entry.stack);
		entry.wait.lock = name_map_lock(names, entry.wait.lock);
		profile_add_entry(merger->to, &entry);
	}
	for (uint32_t i = 0; i < tables.counts[TABLE_HOLDINGS]; i++) {
		struct profile_holding holding = profile_holdings(from, NULL)[i];

		holding.stack = name_map_stack(names, holding.stack);
		holding.lock = name_map_lock(names, holding.lock);
		profile_add_holding(merger->to, &holding);
	}
	for (uint32_t i = 0; i < tables.counts[TABLE_PRESENCES]; i++) {
		struct profile_presence presence = profile_presences(from, NULL)[i];

		presence.thread = threads[presence.thread];
		presence.stack = name_map_stack(names, presence.stack);
		presence.wait.lock = name_map_lock(names, presence.wait.lock);
		profile_add_presence(merger->to, &presence);
	}
	for (uint32_t i = 0; i < tables.counts[TABLE_STALLS]; i++) {
		struct profile_stall stall = profile_stalls(from, NULL)[i];

		stall.thread = threads[stall.thread];
		name_map_stall(names, &stall);
		profile_add_stall(merger->to, &stall);
	}
	profile_join_stalls(merger->to);
}
