#include "daemon/store/fold.h"

#include "daemon/profile/merge.h"
#include "daemon/profile/order.h"

/* How many entries a window may have, besides those that make up most of a thread's state. */
#define BASE_ENTRIES 2048
#define ENTRIES_PER_BUSY_CPU 128
/* How many dead processes keep their PID. */
#define DEAD_PROCESSES 1024
/* How many ancestors the others remember, besides those that keep their PID. */
#define LOST_ANCESTORS 256

enum blur {
	BLUR_LINES,   /* the same functions, without lines and addresses */
	BLUR_CALLERS, /* the leaf function, under MARKER_OTHER */
	BLUR_ALL,     /* MARKER_OTHER alone */
	N_BLURS,
};

/* The part of the allowance that each step leaves as it is. */
static const double intact_shares[N_BLURS] = {0.25, 0.6, 0.9};

struct fold {
	const struct profile *window;
	struct tables from;
	struct profile *to;
	struct name_map *names;
	enum blur blur;
	uint32_t *plain_stacks; /* by stack: its copy without lines, once known */
	uint32_t *threads;
	GHashTable *in_stalls; /* the TIDs and PIDs that stalls name, which keep their numbers */
};

static int ns_compare_falling(const void *first, const void *second)
{
	uint64_t a = *(const uint64_t *)first, b = *(const uint64_t *)second;

	return COMPARE(b, a);
}

/* The weight that at most @n_kept of @weights are above; 0 if there are no more than that. */
static uint64_t weights_find_cut(GArray *weights, size_t n_kept)
{
	if (weights->len <= n_kept)
		return 0;
	g_array_sort(weights, ns_compare_falling);
	return g_array_index(weights, uint64_t, n_kept);
}

/* By process, one more than its running time, so that none weighs 0. */
static uint64_t *processes_weigh(const struct tables *from)
{
	const struct profile_thread *threads = from->rows[TABLE_THREADS];
	const struct profile_entry *entries = from->rows[TABLE_ENTRIES];
	uint64_t *weights = g_new0(uint64_t, from->counts[TABLE_PROCESSES] + 1);

	for (uint32_t i = 0; i < from->counts[TABLE_PROCESSES]; i++)
		weights[i] = 1;
	for (uint32_t i = 0; i < from->counts[TABLE_ENTRIES]; i++) {
		if (thread_state_is_on_cpu(entries[i].state))
			weights[threads[entries[i].thread].process] += entries[i].ns;
	}
	return weights;
}

static char **ancestors_split(const struct profile_process *process)
{
	return g_strsplit(process->ancestors ?: "", " ", -1);
}

static void *ancestor_key(const char *ancestor)
{
	return GSIZE_TO_POINTER(g_ascii_strtoull(ancestor, NULL, 10));
}

static gboolean ancestor_is_light(G_GNUC_UNUSED void *pid, void *weight, void *cut)
{
	return GPOINTER_TO_SIZE(weight) <= GPOINTER_TO_SIZE(cut);
}

/*
 * The PIDs that stay among the ancestors of the dead who weigh up to @cut. All cannot: where each
 * has a shell of its own for a parent, no two would be alike.
 */
static GHashTable *ancestors_choose(const struct tables *from, const uint64_t *weights,
				    uint64_t cut)
{
	const struct profile_process *processes = from->rows[TABLE_PROCESSES];
	GHashTable *chosen = g_hash_table_new(NULL, NULL); /* to their descendants' weight */
	g_autoptr(GArray) totals = g_array_new(false, false, sizeof(uint64_t));
	GHashTableIter iterator;
	void *total;

	for (uint32_t i = 0; i < from->counts[TABLE_PROCESSES]; i++) {
		if (!processes[i].exited || weights[i] > cut)
			continue;

		g_auto(GStrv) ancestors = ancestors_split(&processes[i]);

		for (char **at = ancestors; *at; at++) {
			size_t known =
				GPOINTER_TO_SIZE(g_hash_table_lookup(chosen, ancestor_key(*at)));

			g_hash_table_insert(chosen, ancestor_key(*at),
					    GSIZE_TO_POINTER(known + weights[i]));
		}
	}
	for (g_hash_table_iter_init(&iterator, chosen);
	     g_hash_table_iter_next(&iterator, NULL, &total);)
		g_array_append_vals(totals, &(uint64_t){GPOINTER_TO_SIZE(total)}, 1);
	g_hash_table_foreach_remove(chosen, ancestor_is_light,
				    GSIZE_TO_POINTER(weights_find_cut(totals, LOST_ANCESTORS)));
	for (uint32_t i = 0; i < from->counts[TABLE_PROCESSES]; i++) {
		if (!processes[i].exited || weights[i] > cut)
			g_hash_table_add(chosen, GSIZE_TO_POINTER(processes[i].pid));
	}
	return chosen;
}

/* NULL if none of them is among @chosen. */
static char *ancestors_filter(const struct profile_process *process, GHashTable *chosen)
{
	g_auto(GStrv) ancestors = ancestors_split(process);
	GString *kept = g_string_new(NULL);

	for (char **at = ancestors; *at; at++) {
		if (g_hash_table_contains(chosen, ancestor_key(*at)))
			g_string_append_printf(kept, "%s%s", kept->len ? " " : "", *at);
	}
	return g_string_free(kept, !kept->len);
}

/* Stands for all the dead processes that have the same labels, owner and @ancestors. */
static struct profile_process process_make_nameless(struct profile_process process,
						    const char *ancestors)
{
	g_autofree char *labels = g_strdup_printf("%s\n%s\n%s\n%s", process.comm, process.exe ?: "",
						  process.cgroup ?: "", ancestors ?: "");
	g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, labels, -1);

	digest[2 * sizeof(process.id)] = '\0';
	process.id = g_ascii_strtoull(digest, NULL, 16) | 1;
	process.pid = 0;
	process.start_unix_ns = process.ended_unix_ns = 0;
	process.cmdline = NULL;
	process.ancestors = ancestors;
	return process;
}

static GHashTable *stalls_list_numbers(const struct tables *from)
{
	const struct profile_stall *stalls = from->rows[TABLE_STALLS];
	const struct profile_thread *threads = from->rows[TABLE_THREADS];
	GHashTable *numbers = g_hash_table_new(NULL, NULL);

	for (uint32_t i = 0; i < from->counts[TABLE_STALLS]; i++) {
		g_hash_table_add(numbers, GUINT_TO_POINTER(threads[stalls[i].thread].tid));
		g_hash_table_add(numbers, GUINT_TO_POINTER(stalls[i].wait.holder_tid));
		g_hash_table_add(numbers, GUINT_TO_POINTER(stalls[i].child_pid));
	}
	g_hash_table_remove(numbers, NULL);
	return numbers;
}

static bool fold_spares(const struct fold *fold, uint32_t number)
{
	return g_hash_table_contains(fold->in_stalls, GUINT_TO_POINTER(number));
}

static uint32_t *fold_processes(struct fold *fold, struct merger *merger)
{
	const struct profile_process *processes = fold->from.rows[TABLE_PROCESSES];
	uint32_t count = fold->from.counts[TABLE_PROCESSES];
	g_autofree uint64_t *weights = processes_weigh(&fold->from);
	g_autoptr(GArray) dead = g_array_new(false, false, sizeof(uint64_t));
	uint32_t *copies = g_new0(uint32_t, count + 1);

	for (uint32_t i = 0; i < fold->from.counts[TABLE_THREADS]; i++) {
		const struct profile_thread *thread = tables_row(&fold->from, TABLE_THREADS, i);

		if (fold_spares(fold, thread->tid))
			weights[thread->process] = UINT64_MAX;
	}
	for (uint32_t i = 0; i < count; i++) {
		if (processes[i].exited && processes[i].pid && weights[i] != UINT64_MAX)
			g_array_append_val(dead, weights[i]);
	}

	uint64_t cut = weights_find_cut(dead, DEAD_PROCESSES);
	g_autoptr(GHashTable) chosen = ancestors_choose(&fold->from, weights, cut);

	for (uint32_t i = 0; i < count; i++) {
		struct profile_process process = processes[i];
		g_autofree char *ancestors = NULL;

		if (process.exited && weights[i] <= cut) {
			ancestors = ancestors_filter(&process, chosen);
			process = process_make_nameless(process, ancestors);
		}
		copies[i] = merger_add_process(merger, &process);
	}
	return copies;
}

static void fold_threads(struct fold *fold)
{
	g_autoptr(merger_t) merger = merger_new(fold->to, true);
	g_autofree uint32_t *processes = fold_processes(fold, merger);

	for (uint32_t i = 0; i < fold->from.counts[TABLE_THREADS]; i++) {
		struct profile_thread thread = profile_threads(fold->window, NULL)[i];

		thread.process = processes[thread.process];

		uint32_t pid = profile_processes(fold->to, NULL)[thread.process].pid;

		/* A main thread is one to a process, so there is nothing to gain from its number.
		 */
		if (!pid || (thread.exited && thread.tid != pid && !fold_spares(fold, thread.tid)))
			thread.tid = 0;
		fold->threads[i] = merger_add_thread(merger, &thread);
	}
	for (uint32_t i = 0; i < fold->from.counts[TABLE_POINTS]; i++) {
		struct profile_point point = profile_points(fold->window, NULL)[i];

		point.thread = fold->threads[point.thread];
		profile_add_point(fold->to, &point);
	}
}

static uint32_t fold_push_plain(struct fold *fold, uint32_t caller, uint32_t stack, bool may_inline)
{
	uint32_t frame = profile_stacks(fold->window, NULL)[stack].frame;
	const struct profile_frame *full = &profile_frames(fold->window, NULL)[frame];
	struct profile_frame plain = {name_map_function(fold->names, full->function),
				      may_inline && full->inlined};

	return profile_intern_stack(fold->to, caller, profile_intern_frame(fold->to, &plain));
}

static uint32_t fold_drop_lines(struct fold *fold, uint32_t stack)
{
	const struct profile_stack *stacks = fold->from.rows[TABLE_STACKS];
	g_autoptr(GArray) path = g_array_new(false, false, sizeof(uint32_t));
	uint32_t at = stack;

	for (; at != STACK_EMPTY && !fold->plain_stacks[at]; at = stacks[at].caller)
		g_array_append_val(path, at);
	for (uint32_t i = path->len; i-- > 0;) {
		at = g_array_index(path, uint32_t, i);
		fold->plain_stacks[at] =
			fold_push_plain(fold, fold->plain_stacks[stacks[at].caller], at, true);
	}
	return fold->plain_stacks[stack];
}

static uint32_t fold_blur(struct fold *fold, uint32_t stack, enum thread_state state)
{
	if (fold->blur == BLUR_LINES)
		return fold_drop_lines(fold, stack);

	uint32_t leaf = profile_leaf_stack(fold->window, stack, state);
	uint32_t other = profile_intern_stack(fold->to, STACK_EMPTY,
					      profile_intern_marker(fold->to, MARKER_OTHER));

	if (fold->blur == BLUR_ALL ||
	    profile_stacks(fold->window, NULL)[leaf].caller == STACK_EMPTY)
		return other;
	return fold_push_plain(fold, other, leaf, false);
}

/* By entry, one more than its time; 0 if it is most of its thread's state, and so not rare. */
static uint64_t *entries_weigh(const struct tables *from)
{
	const struct profile_entry *entries = from->rows[TABLE_ENTRIES];
	g_autofree uint64_t *totals =
		g_new0(uint64_t, (size_t)(from->counts[TABLE_THREADS] + 1) * N_THREAD_STATES);
	uint64_t *weights = g_new0(uint64_t, from->counts[TABLE_ENTRIES] + 1);

	for (uint32_t i = 0; i < from->counts[TABLE_ENTRIES]; i++)
		totals[(size_t)entries[i].thread * N_THREAD_STATES + entries[i].state] +=
			entries[i].ns;
	for (uint32_t i = 0; i < from->counts[TABLE_ENTRIES]; i++) {
		if (entries[i].ns <=
		    totals[(size_t)entries[i].thread * N_THREAD_STATES + entries[i].state] / 2)
			weights[i] = entries[i].ns + 1;
	}
	return weights;
}

static void fold_entries(struct fold *fold, const uint64_t *weights, uint64_t cut)
{
	for (uint32_t i = 0; i < fold->from.counts[TABLE_ENTRIES]; i++) {
		struct profile_entry entry = profile_entries(fold->window, NULL)[i];
		bool is_rare = weights[i] && weights[i] <= cut;

		entry.thread = fold->threads[entry.thread];
		entry.stack = is_rare ? fold_blur(fold, entry.stack, entry.state)
				      : name_map_stack(fold->names, entry.stack);
		entry.wait.lock = name_map_lock(fold->names, entry.wait.lock);
		if (!profile_processes(fold->to,
				       NULL)[profile_threads(fold->to, NULL)[entry.thread].process]
			     .pid)
			entry.title = NULL;
		if (is_rare && fold->blur != BLUR_LINES)
			entry.truncation = 0;
		profile_add_entry(fold->to, &entry);
	}
	for (uint32_t i = 0; i < fold->from.counts[TABLE_HOLDINGS]; i++) {
		struct profile_holding holding = profile_holdings(fold->window, NULL)[i];

		holding.stack = holding.ns < cut ? fold_blur(fold, holding.stack, holding.state)
						 : name_map_stack(fold->names, holding.stack);
		holding.lock = name_map_lock(fold->names, holding.lock);
		profile_add_holding(fold->to, &holding);
	}
}

static void fold_stalls(struct fold *fold)
{
	for (uint32_t i = 0; i < fold->from.counts[TABLE_STALLS]; i++) {
		struct profile_stall stall = profile_stalls(fold->window, NULL)[i];

		stall.thread = fold->threads[stall.thread];
		name_map_stall(fold->names, &stall);
		profile_add_stall(fold->to, &stall);
	}
}

/* Takes @window. Blurs the entries that weigh up to @cut, and folds the dead by name. */
static struct profile *window_rewrite(struct profile *window, enum blur blur,
				      const uint64_t *weights, uint64_t cut)
{
	struct fold fold = {window, profile_tables(window), profile_new(), .blur = blur};

	fold.names = name_map_new(fold.to, &fold.from, false);
	fold.plain_stacks = g_new0(uint32_t, fold.from.counts[TABLE_STACKS]);
	fold.threads = g_new0(uint32_t, fold.from.counts[TABLE_THREADS] + 1);
	fold.in_stalls = stalls_list_numbers(&fold.from);
	profile_set_info(fold.to, profile_get_info(window));
	fold_threads(&fold);
	fold_entries(&fold, weights, cut);
	fold_stalls(&fold);
	g_hash_table_unref(fold.in_stalls);
	g_free(fold.threads);
	g_free(fold.plain_stacks);
	name_map_free(fold.names);
	profile_free(window);
	return fold.to;
}

static size_t window_allowance(const struct profile *window)
{
	struct tables tables = profile_tables(window);
	g_autofree uint64_t *weights = processes_weigh(&tables);
	double running_ns = 0;

	for (uint32_t i = 0; i < tables.counts[TABLE_PROCESSES]; i++)
		running_ns += (double)weights[i];
	return BASE_ENTRIES +
	       (size_t)(ENTRIES_PER_BUSY_CPU * running_ns / (double)profile_covered_ns(window));
}

struct profile *window_fold(struct profile *window)
{
	size_t allowance = window_allowance(window);

	for (enum blur blur = 0; blur < N_BLURS; blur++) {
		struct tables tables = profile_tables(window);
		g_autofree uint64_t *weights = entries_weigh(&tables);
		g_autoptr(GArray) rare = g_array_new(false, false, sizeof(uint64_t));
		uint64_t cut = 0;

		for (uint32_t i = 0; i < tables.counts[TABLE_ENTRIES]; i++) {
			if (weights[i])
				g_array_append_val(rare, weights[i]);
		}
		if (rare->len > allowance)
			cut = weights_find_cut(rare,
					       (size_t)((double)allowance * intact_shares[blur]));
		else if (blur != BLUR_LINES)
			break;
		window = window_rewrite(window, blur, weights, cut);
	}
	return window;
}
