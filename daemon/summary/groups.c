#include "daemon/summary/groups.h"

#include "daemon/summary/runtimes.h"
#include "daemon/summary/waits.h"

#include <string.h>

/* A thread is idle if it ran, or wanted to, for less than this share of its time. */
#define IDLE_PERCENT 1.0

/* A thread is contended if it is stuck now, or was for this share of its time. */
#define CONTENDED_PERCENT 10.0

/* However many threads wait, the first screen keeps this many rows for those that work. */
#define RESERVED_ROWS 3

/* In place of a stack's hash: a JVM has a dozen idle threads of its own, each in another place. */
#define JVM_SERVICE_KEY 1

struct grouping {
	const struct view *view;
	const struct report_options *options;
	const struct profile_process *processes;
	const struct profile_thread *threads;
	const struct profile_entry *entries;
	uint32_t n_processes;
	uint32_t n_threads;
	uint32_t n_entries;
	GArray *groups;
	uint32_t *group_of_entry;
	GStringChunk *names;
};

static struct group *group_at(const struct grouping *grouping, uint32_t index)
{
	return &g_array_index(grouping->groups, struct group, index);
}

static bool group_is_idle(const struct group *group)
{
	return group->involvement == INVOLVED_NOT &&
	       percent_of(times_busy(&group->times), times_total(&group->times)) < IDLE_PERCENT;
}

static void group_note_waits(struct group *group, const struct view *view,
			     const struct profile_entry *entry)
{
	const struct roster_thread *thread = &view->roster.threads[entry->thread];
	const struct profile_entry *now = thread->now;

	if (wait_holds_up(entry))
		group->stuck += view_weight(view, entry);
	if (thread->holds != NO_LOCK)
		group->involvement = INVOLVED_AS_HOLDER;
	if (now && wait_holds_up(now) && now->ns >= WAIT_SETTLED_NS &&
	    (!group->stuck_now || now->ns > group->stuck_now->ns))
		group->stuck_now = now;
}

static void mark_contended(const struct grouping *grouping)
{
	for (uint32_t i = 0; i < grouping->groups->len; i++) {
		struct group *group = group_at(grouping, i);

		if (group->stuck_now ||
		    ((grouping->view->counts_only || group->stuck >= WAIT_SETTLED_NS) &&
		     percent_of(group->stuck, times_total(&group->times)) >= CONTENDED_PERCENT))
			group->involvement = INVOLVED_AS_WAITER;
	}
}

/* CPython numbers the threads that nobody named: "Thread-7 (serve)" gives "Thread-* (serve)". */
static const char *name_without_serial(GStringChunk *names, const char *name)
{
	const char *prefix = "Thread-";

	if (!g_str_has_prefix(name, prefix))
		return name;

	const char *serial = name + strlen(prefix), *rest = serial + strspn(serial, "0123456789");

	if (rest == serial || !g_str_has_prefix(rest, " (") || !g_str_has_suffix(rest, ")"))
		return name;

	g_autofree char *shared = g_strconcat(prefix, "*", rest, NULL);

	return g_string_chunk_insert_const(names, shared);
}

static const char *label_service(const struct profile_process *process, const void **key)
{
	const char *name = process->container ?: process->unit;

	/* Strings are interned, and a process may be named like a unit. */
	*key = name ?: process->comm + 1;
	return name ?: process->comm;
}

/* The name of @entry's group, and in *@key what tells that group from others. */
static const char *label_entry(const struct grouping *grouping, const struct profile_entry *entry,
			       const void **key)
{
	const struct profile_thread *thread =
		&grouping->threads[view_shown_thread(grouping->view, entry)];
	const struct profile_process *process = &grouping->processes[thread->process];

	switch (grouping->options->group_by) {
	case GROUP_BY_THREAD:
		*key = thread;
		return thread->name;
	case GROUP_BY_PROCESS:
		*key = process;
		return process->comm;
	case GROUP_BY_THREAD_NAME:
		return *key = name_without_serial(grouping->names, thread->name);
	case GROUP_BY_COMM:
		return *key = process->comm;
	case GROUP_BY_TITLE:
		return *key = entry->title ?: process->cmdline ?: process->comm;
	case GROUP_BY_UNIT:
		return *key = process->unit ?: process->container ?: "[no unit]";
	case GROUP_BY_SERVICE:
		return label_service(process, key);
	case GROUP_BY_ALL:
		break;
	}
	return *key = "[all]";
}

static void assign_entries(struct grouping *grouping)
{
	g_autoptr(GHashTable) by_key = g_hash_table_new(NULL, NULL);
	const struct view *view = grouping->view;

	for (uint32_t i = 0; i < grouping->n_entries; i++) {
		const struct profile_entry *entry = &grouping->entries[i];
		const void *key;
		const char *name = label_entry(grouping, entry, &key);
		uint32_t number = GPOINTER_TO_UINT(g_hash_table_lookup(by_key, key));

		if (!number) {
			g_array_append_vals(grouping->groups,
					    &(struct group){.name = name, .heaviest = entry}, 1);
			number = grouping->groups->len;
			g_hash_table_insert(by_key, (void *)key, GUINT_TO_POINTER(number));
		}

		struct group *group = group_at(grouping, number - 1);

		grouping->group_of_entry[i] = number - 1;
		group->n_entries++;
		view_add_times(view, &group->times, entry);
		group_note_waits(group, view, entry);
		if (view_weight(view, entry) > view_weight(view, group->heaviest))
			group->heaviest = entry;
	}
}

/* "pool-1" and "pool-2" give "pool-*". */
static const char *common_name(GStringChunk *names, const char *a, const char *b)
{
	size_t length = 0;

	if (a == b)
		return a;
	while (a[length] && a[length] == b[length])
		length++;

	const char *end;

	g_utf8_validate(a, length, &end);

	g_autofree char *name = g_strdup_printf("%.*s*", (int)(end - a), a);

	return g_string_chunk_insert_const(names, name);
}

/* Whether @group is one of the JVM's collectors, compilers and such, which run no Java code. */
static bool group_is_jvm_service(const struct view *view, const struct group *group)
{
	bool started_by_jvm = false;

	for (uint32_t stack = group->heaviest->stack; stack != STACK_EMPTY;
	     stack = view->calls[stack].caller) {
		const struct view_function *function = view_function_at(view, stack);

		if (function->kind == FUNCTION_JIT || g_str_equal(function->module, "[anon]"))
			return false;
		started_by_jvm |= function_starts_jvm_thread(function);
	}
	return started_by_jvm;
}

/* What idle groups must share to collapse; 0 for one that keeps its own row. */
static uint64_t idle_key(const struct grouping *grouping, const struct group *group)
{
	const struct view *view = grouping->view;

	if (!group_is_idle(group))
		return 0;
	if (group_is_jvm_service(view, group))
		return JVM_SERVICE_KEY;

	uint32_t leaf = view_sample(view, group->heaviest).leaf;

	/* Stacks that nobody saw are not the same stack. */
	return view_function_at(view, leaf)->kind == FUNCTION_MARKER ? 0 : view->path_hashes[leaf];
}

static void collapse_idle(struct grouping *grouping)
{
	g_autoptr(GHashTable) by_stack = g_hash_table_new(NULL, NULL);
	g_autofree uint32_t *moved_to = g_new(uint32_t, grouping->groups->len);
	uint32_t n_kept = 0;

	for (uint32_t i = 0; i < grouping->groups->len; i++) {
		const struct group *group = group_at(grouping, i);
		void *key = (void *)idle_key(grouping, group);
		struct group *first = key ? g_hash_table_lookup(by_stack, key) : NULL;

		if (first) {
			first->collapsed = true;
			first->name =
				(uintptr_t)key == JVM_SERVICE_KEY
					? "JVM services"
					: common_name(grouping->names, first->name, group->name);
			first->n_entries += group->n_entries;
			times_add(&first->times, &group->times);
		} else {
			first = group_at(grouping, n_kept++);
			*first = *group;
			if (key)
				g_hash_table_insert(by_stack, key, first);
		}
		moved_to[i] = first - group_at(grouping, 0);
	}
	g_array_set_size(grouping->groups, n_kept);
	for (uint32_t i = 0; i < grouping->n_entries; i++)
		grouping->group_of_entry[i] = moved_to[grouping->group_of_entry[i]];
}

/* Gives each group its slice of @slots, and fills it. */
static void distribute_entries(const struct grouping *grouping, const struct profile_entry **slots)
{
	for (uint32_t i = 0; i < grouping->groups->len; i++) {
		struct group *group = group_at(grouping, i);

		group->entries = slots;
		slots += group->n_entries;
		group->n_entries = 0;
	}
	for (uint32_t i = 0; i < grouping->n_entries; i++) {
		struct group *group = group_at(grouping, grouping->group_of_entry[i]);

		group->entries[group->n_entries++] = &grouping->entries[i];
	}
}

/* For each thread and process, the last group that counted it. */
struct census {
	const struct group **thread_seen_by;
	const struct group **process_seen_by;
	const struct times *process_times;
	struct groups *totals;
};

static void count_members(const struct grouping *grouping, struct group *group,
			  const struct census *census)
{
	const struct roster *roster = &grouping->view->roster;

	group->lowest_tid = UINT32_MAX;
	for (uint32_t i = 0; i < group->n_entries; i++) {
		uint32_t thread = view_shown_thread(grouping->view, group->entries[i]);
		uint32_t process = grouping->threads[thread].process;
		bool replaced = roster->latest_images[process] != process;
		bool leads = grouping->threads[thread].tid == grouping->processes[process].pid;

		if (census->thread_seen_by[thread] == group)
			continue;
		census->totals->n_threads +=
			!census->thread_seen_by[thread] && !(replaced && leads);
		census->thread_seen_by[thread] = group;
		group->n_threads++;
		group->life_ns = MAX(group->life_ns, roster->threads[thread].life);
		group->lowest_tid = MIN(group->lowest_tid, grouping->threads[thread].tid);

		if (census->process_seen_by[process] == group)
			continue;
		census->totals->n_processes += !census->process_seen_by[process] && !replaced;
		census->process_seen_by[process] = group;
		group->process = group->n_processes++ ? SEVERAL_PROCESSES : process;
		times_add(&group->process_times, &census->process_times[process]);
	}

	uint64_t period_ns = period_covered_ns(grouping->view->profile);

	/* Processes may have lived one after another. */
	if (group->n_processes > 1 || group->life_ns > period_ns)
		group->life_ns = period_ns;
}

static void take_census(const struct grouping *grouping, struct groups *totals)
{
	g_autofree const struct group **threads = g_new0(const struct group *, grouping->n_threads);
	g_autofree const struct group **processes =
		g_new0(const struct group *, grouping->n_processes);
	g_autofree struct times *process_times = g_new0(struct times, grouping->n_processes);
	struct census census = {threads, processes, process_times, totals};
	uint64_t longest_life_ns = 0;

	for (uint32_t i = 0; i < grouping->n_entries; i++) {
		const struct profile_entry *entry = &grouping->entries[i];

		view_add_times(
			grouping->view,
			&process_times[grouping->threads[view_shown_thread(grouping->view, entry)]
					       .process],
			entry);
	}
	for (uint32_t i = 0; i < grouping->groups->len; i++) {
		count_members(grouping, group_at(grouping, i), &census);
		times_add(&totals->times, &group_at(grouping, i)->times);
		longest_life_ns = MAX(longest_life_ns, group_at(grouping, i)->life_ns);
	}
	/* Over its own 4 ms, a short-lived thread would look as busy as one that never stops. */
	for (uint32_t i = 0; i < grouping->groups->len; i++)
		group_at(grouping, i)->life_ns = longest_life_ns;
}

static uint64_t group_demand(const struct group *group)
{
	return times_busy(&group->times) +
	       (group->involvement == INVOLVED_AS_WAITER ? group->stuck : 0);
}

static int compare_groups(const void *left, const void *right, void *context)
{
	const struct group *a = left, *b = right;
	enum report_sort sort = *(const enum report_sort *)context;
	int order;

	if (sort == SORT_NAME)
		order = strcmp(a->name, b->name);
	else if (sort == SORT_DEFAULT)
		order = compare_descending(a->involvement, b->involvement)
				?: compare_descending(group_demand(a), group_demand(b));
	else
		order = compare_descending(times_measure(&a->times, sort),
					   times_measure(&b->times, sort));
	if (!order)
		order = compare_descending(times_total(&a->times), times_total(&b->times));
	return order ? order : compare_descending(b->lowest_tid, a->lowest_tid);
}

static void reserve_rows(struct group *rows, uint32_t n_rows)
{
	uint32_t from = 0, to = ABRIDGED_SUMMARY_ROWS - RESERVED_ROWS;

	while (from < n_rows && rows[from].involvement == INVOLVED_AS_WAITER)
		from++;
	for (; to < MIN(from, ABRIDGED_SUMMARY_ROWS) && from < n_rows; from++, to++) {
		struct group row = rows[from];

		if (group_is_idle(&row))
			return;
		memmove(&rows[to + 1], &rows[to], (from - to) * sizeof(*rows));
		rows[to] = row;
	}
}

void groups_init(struct groups *groups, const struct view *view,
		 const struct report_options *options)
{
	struct grouping grouping = {
		.view = view,
		.options = options,
		.groups = g_array_new(false, false, sizeof(struct group)),
		.names = g_string_chunk_new(256),
	};
	enum report_sort sort = options->sort;

	grouping.processes = profile_processes(view->profile, &grouping.n_processes);
	grouping.threads = profile_threads(view->profile, &grouping.n_threads);
	grouping.entries = profile_entries(view->profile, &grouping.n_entries);
	grouping.group_of_entry = g_new(uint32_t, grouping.n_entries);
	*groups = (struct groups){
		.entries = g_new(const struct profile_entry *, grouping.n_entries),
		.names = grouping.names,
	};

	assign_entries(&grouping);
	mark_contended(&grouping);
	if (options->abridged && options->group_by == GROUP_BY_THREAD &&
	    options->thread_limit != REPORT_ALL_THREADS)
		collapse_idle(&grouping);
	distribute_entries(&grouping, groups->entries);
	take_census(&grouping, groups);
	g_array_sort_with_data(grouping.groups, compare_groups, &sort);

	g_free(grouping.group_of_entry);
	groups->n_rows = grouping.groups->len;
	groups->rows = (struct group *)g_array_free(grouping.groups, false);
	if (sort == SORT_DEFAULT)
		reserve_rows(groups->rows, groups->n_rows);
}

void groups_clear(struct groups *groups)
{
	g_free(groups->rows);
	g_free(groups->entries);
	g_string_chunk_free(groups->names);
}
