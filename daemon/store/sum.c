#include "daemon/store/sum.h"

#include "daemon/profile/merge.h"
#include "daemon/profile/series.h"
#include "daemon/profile/stalls.h"
#include "daemon/store/coverage.h"
#include "daemon/store/ration.h"
#include "daemon/store/scan.h"

/* What a thread and its series take in memory, in rows. */
#define THREAD_ROWS 8
#define BUCKETS_PER_ROW 4

/* In one answer; it holds twice as many at most while it is made. */
#define MAX_STALLS ((size_t)50000)

struct sum {
	const struct store_request *request;
	const struct selection *selection;
	struct store_answer answer;
	struct merger *merger;
	struct series *series;
	GHashTable *children; /* by process_count_key() */
	uint64_t children_running_ns;

	struct name_map *names;
	const struct window *last_window;

	const struct window *window;
	struct scanned_part *part;
	GHashTable *locks; /* those that the part's selected entries wait for */
	/* In this window, by lock and TID: the part that they were taken from. */
	GHashTable *holders;
	size_t n_parts;
};

static void sum_copy_thread(struct sum *sum, uint32_t index)
{
	const struct profile_thread *threads = sum->part->tables.rows[TABLE_THREADS];
	struct profile_thread thread = threads[index];
	struct part_process *process = &sum->part->processes[thread.process];

	if (!process->copy)
		process->copy = 1 + merger_add_process(sum->merger,
						       tables_row(&sum->part->tables,
								  TABLE_PROCESSES, thread.process));
	thread.process = process->copy - 1;
	sum->part->threads[index].copy = merger_add_thread(sum->merger, &thread) + 1;
}

static const struct profile_process *sum_process_of(const struct sum *sum, uint32_t thread)
{
	const struct profile_thread *threads = sum->part->tables.rows[TABLE_THREADS];

	return tables_row(&sum->part->tables, TABLE_PROCESSES, threads[thread].process);
}

/* The same for all the programs that one process ran. */
static uint64_t process_count_key(const struct profile_process *process)
{
	uint64_t second = process->start_unix_ns / STORE_SECOND_NS;

	return process->pid ? second << 32 | process->pid : process->id;
}

/* Returns whether the sum is to have @entry. */
static bool sum_count_entry(struct sum *sum, const struct profile_entry *entry)
{
	struct part_thread *thread = &sum->part->threads[entry->thread];

	if (thread->role == ROLE_CHILD && thread_state_is_on_cpu(entry->state)) {
		sum->children_running_ns += entry->ns;
		g_hash_table_add(sum->children, GSIZE_TO_POINTER(process_count_key(
							sum_process_of(sum, entry->thread))));
	}
	if (thread->role != ROLE_SELECTED ||
	    !selection_matches_state(sum->selection, entry->state) ||
	    (sum->selection->cmdline && !selection_matches_cmdline(sum->selection, entry->title)))
		return false;
	if (!thread->copy)
		sum_copy_thread(sum, entry->thread);
	thread->ns[entry->state] += entry->ns;
	thread->samples[entry->state] += entry->samples;
	return !sum->selection->totals_only;
}

/* Rewrites the part's entries in place, in the sum's terms. */
static void sum_add_entries(struct sum *sum)
{
	struct profile_entry *entries = sum->part->entries;
	uint32_t n_kept = 0;

	for (uint32_t i = 0; i < sum->part->tables.counts[TABLE_ENTRIES]; i++) {
		if (!sum_count_entry(sum, &entries[i]))
			continue;

		struct profile_entry *entry = &entries[n_kept];

		if (n_kept++ != i)
			*entry = entries[i];
		entry->thread = sum->part->threads[entry->thread].copy - 1;
		if (entry->wait.lock != NO_LOCK) {
			g_hash_table_add(sum->locks, GUINT_TO_POINTER(entry->wait.lock));
			entry->wait.lock = name_map_lock(sum->names, entry->wait.lock);
		}
	}
	if (!n_kept)
		return;
	name_map_entry_stacks(sum->names, entries, n_kept);
	profile_add_entries(sum->answer.profile, entries, n_kept);
}

static void sum_add_totals(struct sum *sum, const struct part_thread *thread)
{
	for (enum thread_state state = 0; state < N_THREAD_STATES; state++) {
		struct profile_entry total = {thread->copy - 1, STACK_EMPTY, state,
					      .samples = thread->samples[state],
					      .ns = thread->ns[state]};
		uint64_t ns = 0;

		if (sum->selection->totals_only && (total.ns || total.samples))
			profile_add_entry(sum->answer.profile, &total);
		for (enum thread_state part = 0; part < N_THREAD_STATES; part++)
			ns += part == state || thread_state_whole(part) == state ? thread->ns[part]
										 : 0;
		if (selection_matches_state(sum->selection, state))
			series_add(sum->series, total.thread, state, sum->window->since_unix_ns,
				   sum->window->until_unix_ns, (double)ns);
	}
}

static bool sum_may_see_holder(const struct sum *sum, uint32_t tid)
{
	const struct profile_thread *threads = sum->part->tables.rows[TABLE_THREADS];
	bool found = false;

	if (sum->request->privileged)
		return true;
	for (uint32_t i = 0; i < sum->part->tables.counts[TABLE_THREADS]; i++) {
		if (threads[i].tid == tid && !sum->part->processes[threads[i].process].visible)
			return false;
		found |= threads[i].tid == tid;
	}
	return found;
}

static void sum_add_holding(struct sum *sum, struct profile_holding holding)
{
	if (!g_hash_table_contains(sum->locks, GUINT_TO_POINTER(holding.lock)) ||
	    !sum_may_see_holder(sum, holding.tid))
		return;

	void *key = GSIZE_TO_POINTER((size_t)holding.lock << 32 | holding.tid);
	void *part = GSIZE_TO_POINTER(sum->n_parts);

	if ((g_hash_table_lookup(sum->holders, key) ?: part) != part)
		return;
	g_hash_table_insert(sum->holders, key, part);
	holding.stack = name_map_stack(sum->names, holding.stack);
	holding.lock = name_map_lock(sum->names, holding.lock);
	profile_add_holding(sum->answer.profile, &holding);
}

/* Each program that the child ran counts, since it may have gained privileges by an exec. */
static bool sum_may_see_child(const struct sum *sum, uint32_t pid)
{
	const struct profile_process *processes = sum->part->tables.rows[TABLE_PROCESSES];
	bool found = false;

	if (sum->request->privileged)
		return true;
	for (uint32_t i = 0; i < sum->part->tables.counts[TABLE_PROCESSES]; i++) {
		if (processes[i].pid == pid && !sum->part->processes[i].visible)
			return false;
		found |= processes[i].pid == pid;
	}
	return found;
}

static void sum_censor_stall(const struct sum *sum, struct profile_stall *stall)
{
	if (!sum->request->privileged &&
	    !(stall->wait.holder_tid && sum_may_see_holder(sum, stall->wait.holder_tid))) {
		stall->wait.holder_tid = 0;
		stall->holder_name = NULL;
		stall->holder_stack = STACK_EMPTY;
	}
	if (stall->child_command && !sum_may_see_child(sum, stall->child_pid))
		stall->child_command = NULL;
}

static void sum_add_stall(struct sum *sum, struct profile_stall stall)
{
	uint32_t copy = sum->part->threads[stall.thread].copy;

	stall.start_unix_ns += sum->window->since_unix_ns;
	if (!copy || !selection_matches_state(sum->selection, stall.state) ||
	    !stall_is_sound(&stall) ||
	    !stall_overlaps(&stall, sum->window->since_unix_ns, sum->window->until_unix_ns))
		return;
	stall.thread = copy - 1;
	sum_censor_stall(sum, &stall);
	if (sum->selection->totals_only) {
		stall.stack = stall.heaviest_stack = STACK_EMPTY;
		stall.idle_stack = stall.holder_stack = STACK_EMPTY;
		stall.wait.lock = NO_LOCK;
	} else {
		name_map_stall(sum->names, &stall);
	}
	profile_add_stall(sum->answer.profile, &stall);
}

static void sum_add_stalls(struct sum *sum)
{
	const struct profile_stall *stalls = sum->part->tables.rows[TABLE_STALLS];
	uint32_t count;

	for (uint32_t i = 0; i < sum->part->tables.counts[TABLE_STALLS]; i++)
		sum_add_stall(sum, stalls[i]);
	profile_stalls(sum->answer.profile, &count);
	if (count > 2 * MAX_STALLS)
		ration_stalls(sum->answer.profile, MAX_STALLS);
}

static void sum_add_rows(struct sum *sum)
{
	const struct profile_holding *holdings = sum->part->tables.rows[TABLE_HOLDINGS];
	const struct profile_point *peaks = sum->part->tables.rows[TABLE_POINTS];

	g_hash_table_remove_all(sum->locks);
	sum->n_parts++;
	sum_add_entries(sum);
	sum_add_stalls(sum);
	for (uint32_t i = 0; i < sum->part->tables.counts[TABLE_HOLDINGS]; i++)
		sum_add_holding(sum, holdings[i]);
	for (uint32_t i = 0; i < sum->part->tables.counts[TABLE_THREADS]; i++) {
		if (sum->part->threads[i].copy)
			sum_add_totals(sum, &sum->part->threads[i]);
	}
	for (uint32_t i = 0; i < sum->part->tables.counts[TABLE_POINTS]; i++) {
		uint32_t copy = sum->part->threads[peaks[i].thread].copy;

		if (copy && selection_matches_state(sum->selection, peaks[i].state))
			series_add_peak(sum->series, copy - 1, peaks[i].state,
					sum->window->since_unix_ns +
						peaks[i].peak_ms * (int64_t)NS_PER_MS,
					peaks[i].peak);
	}
}

static bool sum_is_too_large(struct sum *sum)
{
	struct tables tables = profile_tables(sum->answer.profile);
	size_t per_thread = THREAD_ROWS + sum->selection->period_buckets / BUCKETS_PER_ROW;
	size_t n_rows = (size_t)tables.counts[TABLE_STACKS] + tables.counts[TABLE_ENTRIES] +
			tables.counts[TABLE_THREADS] * per_thread;

	sum->answer.too_large = sum->request->max_rows && n_rows > sum->request->max_rows;
	return sum->answer.too_large;
}

static bool sum_take_part(void *data, struct scanned_part *part)
{
	struct sum *sum = data;

	if (part->window != sum->window)
		g_hash_table_remove_all(sum->holders);
	if (part->has_new_names) {
		name_map_free(sum->names);
		sum->names =
			name_map_new(sum->answer.profile, part->names, !sum->request->privileged);
	}
	sum->window = part->window;
	sum->part = part;
	sum_add_rows(sum);
	return sum->window == sum->last_window || !sum_is_too_large(sum);
}

/* Only a PID's last program speaks for its children. */
static void sum_credit_children(struct sum *sum)
{
	uint32_t count;
	const struct profile_process *processes = profile_processes(sum->answer.profile, &count);

	if (!count || !g_hash_table_size(sum->children))
		return;

	uint32_t index = count - 1;

	/* A window lists a PID's programs in any order, but their IDs rise with each exec. */
	for (uint32_t i = 0; i < count; i++) {
		if (processes[i].id - processes[index].id <= UINT32_MAX)
			index = i;
	}

	struct profile_process last = processes[index];

	last.n_children = g_hash_table_size(sum->children);
	last.children_running_ns = sum->children_running_ns;
	profile_set_process(sum->answer.profile, index, &last);
}

static void sum_add_recent(struct sum *sum, const struct profile *recent)
{
	const struct profile_axis *axis = &profile_get_info(recent)->axes[SERIES_PERIOD];
	uint32_t n_points;
	const struct profile_point *points = profile_points(recent, &n_points);

	merger_add_profile(sum->merger, recent);
	for (uint32_t i = 0; i < n_points; i++) {
		uint32_t thread = merger_find_thread(sum->merger, recent, points[i].thread);

		if (thread != MERGER_ABSENT)
			series_add_point(sum->series, thread, axis, &points[i]);
	}
}

static void sum_clear(struct sum *sum)
{
	g_hash_table_unref(sum->locks);
	g_hash_table_unref(sum->holders);
	g_hash_table_unref(sum->children);
	name_map_free(sum->names);
	series_free(sum->series);
	merger_free(sum->merger);
}

struct store_answer windows_sum(struct database *database, GArray *windows,
				const struct store_request *request, bool by_owner)
{
	struct profile *profile = profile_new();
	const struct profile_info *info = profile_get_info(profile);
	struct sum sum = {request, request->selection, {profile}, merger_new(profile, by_owner)};

	coverage_describe(profile, windows, request);
	sum.series = series_new(&(struct profile_axis){info->since_unix_ns, info->until_unix_ns,
						       request->selection->period_buckets});
	sum.children = g_hash_table_new(NULL, NULL);
	sum.locks = g_hash_table_new(NULL, NULL);
	sum.holders = g_hash_table_new(NULL, NULL);
	sum.last_window = &g_array_index(windows, struct window, windows->len - 1);
	sum.answer.met_hidden =
		windows_scan(database, windows, request, info->since_unix_ns, sum_take_part, &sum);
	sum_credit_children(&sum);
	if (request->recent)
		sum_add_recent(&sum, request->recent);
	ration_stalls(profile, MAX_STALLS);
	series_write(sum.series, profile, SERIES_PERIOD);
	coverage_count_quality(profile);
	sum_clear(&sum);
	return sum.answer;
}
