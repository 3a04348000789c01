#include "daemon/capture/query/tally.h"

#include "daemon/capture/clock.h"
#include "daemon/capture/query/translator.h"

#include <math.h>

#define N_SCHED_STATES (SCHED_STATE_BLOCKED + 1)
#define NO_INDEX UINT32_MAX

/* With less running time than this, counting samples says little about their rate. */
#define RATE_MIN_RUNNING_NS (500 * NS_PER_MS)

enum role {
	ROLE_NONE,
	ROLE_SELECTED,
	ROLE_CHILD, /* of the selected process, and only counted */
};

struct state_tally {
	double total_ns;
	double weight_ns;
	double shared_weight_ns; /* so far, in the second reading */
	uint64_t shared_ns;
};

struct thread_tally {
	const struct thread *thread;
	enum role role;
	uint64_t since_ns;
	uint32_t index; /* in the profile */
	struct state_tally states[N_SCHED_STATES];
};

struct block_tally {
	const struct block_view *view;
	struct thread_tally **threads;
	bool *used_nodes;
};

struct tally {
	const struct scope *scope;
	GMutex *labels;
	uint64_t since_ns;
	uint64_t until_ns;
	int64_t unix_offset_ns;
	struct block_tally *blocks;
	size_t n_blocks;
	GHashTable *threads; /* struct thread to struct thread_tally */
	GPtrArray *selected;
	GHashTable *modules;
	bool met_hidden;

	GHashTable *children; /* processes */
	double children_running_ns;
	double cpu_samples;
	double sweeps;
	double lost;

	struct profile *profile;
	GHashTable *processes; /* to their index in the profile, plus one */
	struct profile_info info;
};

static enum role tally_role(struct tally *tally, const struct thread *thread)
{
	const struct selection *selection = tally->scope->selection;
	const struct process *process = thread->process;
	bool picked = scope_picks(tally->scope, process) &&
		      selection_matches_thread(selection, thread->tid, thread->name);

	if (!scope_may_see(tally->scope, process)) {
		tally->met_hidden |= picked;
		return ROLE_NONE;
	}
	if (picked)
		return ROLE_SELECTED;
	return selection->pid && !selection->children &&
			       process_descends_from(process, selection->pid)
		       ? ROLE_CHILD
		       : ROLE_NONE;
}

/* NULL for a thread that plays no part. */
static struct thread_tally *tally_find_thread(struct tally *tally, const struct thread *thread)
{
	struct thread_tally *found = g_hash_table_lookup(tally->threads, thread);

	if (found)
		return found;
	g_mutex_lock(tally->labels);

	struct thread_tally fresh = {thread, tally_role(tally, thread), tally->since_ns, NO_INDEX};

	if (!tally->scope->viewer.privileged)
		fresh.since_ns = MAX(fresh.since_ns, thread->process->owner_since_ns);
	g_mutex_unlock(tally->labels);
	if (fresh.role == ROLE_NONE)
		return NULL;
	found = g_memdup2(&fresh, sizeof(fresh));
	g_hash_table_insert(tally->threads, (void *)thread, found);
	if (found->role == ROLE_SELECTED)
		g_ptr_array_add(tally->selected, found);
	return found;
}

/* The part of a moment that lies in the period. A sample is an instant. */
static double moment_share(const struct tally *tally, const struct thread_tally *thread,
			   const struct moment *moment)
{
	const struct span *span = &moment->span;

	if (moment->kind == MOMENT_STACK && moment->state == SCHED_STATE_RUNNING)
		return moment->until_ns >= thread->since_ns && moment->until_ns <= tally->until_ns;

	uint64_t length_ns = moment->kind == MOMENT_STACK
				     ? moment->weight_ns
				     : span->running_ns + span->runnable_ns + span->blocked_ns;
	uint64_t since_ns = MAX(sub_or_zero(moment->until_ns, length_ns), thread->since_ns);

	return (double)sub_or_zero(MIN(moment->until_ns, tally->until_ns), since_ns) / length_ns;
}

static void tally_add_span(struct tally *tally, struct thread_tally *thread,
			   const struct span *span, double share)
{
	if (thread->role == ROLE_CHILD) {
		tally->children_running_ns += span->running_ns * share;
		if (span->running_ns)
			g_hash_table_add(tally->children, thread->thread->process);
		return;
	}
	thread->states[SCHED_STATE_RUNNING].total_ns += span->running_ns * share;
	thread->states[SCHED_STATE_RUNNABLE].total_ns += span->runnable_ns * share;
	thread->states[SCHED_STATE_BLOCKED].total_ns += span->blocked_ns * share;
	tally->sweeps += span->sweeps * share;
	tally->lost += span->lost * share;
}

static void tally_use_stack(struct tally *tally, struct block_tally *block, uint32_t node)
{
	const struct block_view *view = block->view;
	const struct module *last = NULL;

	for (; node && !block->used_nodes[node]; node = view->nodes[node].caller) {
		struct module *module = view->sites[view->nodes[node].site]->module;

		block->used_nodes[node] = true;
		if (module != last)
			g_hash_table_add(tally->modules, module);
		last = module;
	}
}

static void tally_weigh_block(struct tally *tally, struct block_tally *block)
{
	const struct block_view *view = block->view;
	struct block_reader reader = block_read(view);
	struct moment moment;

	block->used_nodes = g_new0(bool, view->n_nodes);
	block->threads = g_new0(struct thread_tally *, view->n_threads + 1);
	for (uint32_t i = 0; i < view->n_threads; i++)
		block->threads[i] = tally_find_thread(tally, view->threads[i]);
	while (block_next(&reader, &moment)) {
		struct thread_tally *thread = block->threads[moment.thread];
		double share = thread ? moment_share(tally, thread, &moment) : 0;

		if (share == 0)
			continue;
		if (moment.kind == MOMENT_SPAN) {
			tally_add_span(tally, thread, &moment.span, share);
		} else if (thread->role == ROLE_SELECTED) {
			thread->states[moment.state].weight_ns += moment.weight_ns * share;
			tally->cpu_samples += moment.state == SCHED_STATE_RUNNING;
			tally_use_stack(tally, block, moment.node);
		}
	}
}

struct tally *tally_new(GArray *views, const struct scope *scope, uint64_t since_ns,
			uint64_t until_ns, GMutex *labels)
{
	struct tally *tally = g_new0(struct tally, 1);

	tally->scope = scope;
	tally->labels = labels;
	tally->since_ns = since_ns;
	tally->until_ns = until_ns;
	tally->unix_offset_ns = clock_unix_offset_ns();
	tally->n_blocks = views->len;
	tally->blocks = g_new0(struct block_tally, views->len);
	tally->threads = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	tally->selected = g_ptr_array_new();
	tally->modules = g_hash_table_new(NULL, NULL);
	tally->children = g_hash_table_new(NULL, NULL);
	tally->processes = g_hash_table_new(NULL, NULL);
	for (size_t i = 0; i < tally->n_blocks; i++) {
		tally->blocks[i].view = &g_array_index(views, struct block_view, i);
		tally_weigh_block(tally, &tally->blocks[i]);
	}
	return tally;
}

void tally_free(struct tally *tally)
{
	if (!tally)
		return;
	for (size_t i = 0; i < tally->n_blocks; i++) {
		g_free(tally->blocks[i].threads);
		g_free(tally->blocks[i].used_nodes);
	}
	g_free(tally->blocks);
	g_hash_table_unref(tally->threads);
	g_ptr_array_unref(tally->selected);
	g_hash_table_unref(tally->modules);
	g_hash_table_unref(tally->children);
	g_hash_table_unref(tally->processes);
	g_free(tally);
}

GHashTable *tally_modules(const struct tally *tally)
{
	return tally->modules;
}

static double thread_total_ns(const struct thread_tally *thread)
{
	double total_ns = 0;

	for (int state = 0; state < N_SCHED_STATES; state++)
		total_ns += thread->states[state].total_ns;
	return total_ns;
}

bool tally_met_threads(const struct tally *tally)
{
	for (size_t i = 0; i < tally->selected->len; i++)
		if (thread_total_ns(tally->selected->pdata[i]) > 0)
			return true;
	return false;
}

bool tally_met_hidden(const struct tally *tally)
{
	return tally->met_hidden;
}

static uint32_t tally_process_index(struct tally *tally, const struct process *process)
{
	uint32_t index = GPOINTER_TO_UINT(g_hash_table_lookup(tally->processes, process));

	if (index)
		return index - 1;

	struct profile_process described = process_describe(process);

	described.start_unix_ns = process->key.start_ns + tally->unix_offset_ns;
	/* Only a PID's last program speaks for its children. */
	if (!process->ended_ns || process->exited) {
		described.n_children = g_hash_table_size(tally->children);
		described.children_running_ns = tally->children_running_ns;
	}
	index = profile_add_process(tally->profile, &described);
	g_hash_table_insert(tally->processes, (void *)process, GUINT_TO_POINTER(index + 1));
	return index;
}

/* Returns whether the selection wants the entry. */
static bool tally_add_entry(struct tally *tally, struct thread_tally *thread,
			    struct profile_entry *entry)
{
	const struct selection *selection = tally->scope->selection;

	if (!selection_matches_state(selection, entry->state) ||
	    !selection_matches_cmdline(selection, entry->title) || (!entry->ns && !entry->samples))
		return false;
	if (thread->index == NO_INDEX) {
		g_mutex_lock(tally->labels);

		struct profile_thread described = {
			tally_process_index(tally, thread->thread->process), thread->thread->tid,
			thread->thread->name};

		thread->index = profile_add_thread(tally->profile, &described);
		g_mutex_unlock(tally->labels);
	}
	entry->thread = thread->index;
	profile_add_entry(tally->profile, entry);
	return true;
}

static enum thread_state state_translate(enum sched_state state)
{
	if (state == SCHED_STATE_RUNNING)
		return STATE_RUNNING;
	return state == SCHED_STATE_RUNNABLE ? STATE_RUNNABLE : STATE_BLOCKED;
}

static uint32_t tally_marker_stack(struct tally *tally, const char *marker)
{
	return profile_intern_stack(tally->profile, STACK_EMPTY,
				    profile_intern_marker(tally->profile, marker));
}

/* Rounds the running sum, not each share, so that the shares add up to the total exactly. */
static uint64_t state_take_share(struct state_tally *state, double weight_ns)
{
	uint64_t before_ns = state->shared_ns;

	state->shared_weight_ns += weight_ns;
	state->shared_ns = llround(state->total_ns * (state->shared_weight_ns / state->weight_ns));
	return state->shared_ns - before_ns;
}

/* A thread that was never sampled has its process's latest title. */
static GRefString *tally_default_title(struct tally *tally, const struct thread_tally *thread)
{
	GRefString *title = NULL;

	g_mutex_lock(tally->labels);
	text_assign(&title, thread->thread->process->title);
	g_mutex_unlock(tally->labels);
	return title;
}

static void tally_share_block(struct tally *tally, const struct block_tally *block,
			      const struct translated_node *nodes)
{
	struct block_reader reader = block_read(block->view);
	struct moment moment;

	while (block_next(&reader, &moment)) {
		struct thread_tally *thread = block->threads[moment.thread];

		if (moment.kind != MOMENT_STACK || !thread || thread->role != ROLE_SELECTED)
			continue;

		double share = moment_share(tally, thread, &moment);

		if (share == 0)
			continue;

		const struct translated_node *node = &nodes[moment.node];
		g_autoptr(GRefString) fallback =
			moment.title ? NULL : tally_default_title(tally, thread);
		struct profile_entry entry = {
			.stack = node->stack,
			.state = state_translate(moment.state),
			.title = moment.title ? block->view->titles[moment.title] : fallback,
			.samples = llround(moment.samples * share),
			.ns = state_take_share(&thread->states[moment.state],
					       moment.weight_ns * share),
		};

		/* Without its kernel frames, a stack may have none left. */
		if (entry.stack == STACK_EMPTY)
			entry.stack = tally_marker_stack(tally, moment.node ? MARKER_UNAVAILABLE
									    : MARKER_UNSAMPLED);
		if (tally_add_entry(tally, thread, &entry) && node->truncation)
			tally->info.quality.truncated_by[node->truncation - 1] += entry.samples;
	}
}

static void tally_add_unsampled(struct tally *tally, struct thread_tally *thread)
{
	g_autoptr(GRefString) title = tally_default_title(tally, thread);

	for (int state = 0; state < N_SCHED_STATES; state++) {
		struct profile_entry entry = {.state = state_translate(state),
					      .title = title,
					      .ns = llround(thread->states[state].total_ns)};

		if (thread->states[state].weight_ns > 0 || !entry.ns)
			continue;
		entry.stack = tally_marker_stack(tally, MARKER_UNSAMPLED);
		tally_add_entry(tally, thread, &entry);
	}
}

static void tally_set_rates(const struct tally *tally, struct profile_quality *quality)
{
	double running_ns = 0, weight_ns = 0, total_ns = 0;

	for (size_t i = 0; i < tally->selected->len; i++) {
		const struct thread_tally *thread = tally->selected->pdata[i];

		running_ns += thread->states[SCHED_STATE_RUNNING].total_ns;
		weight_ns += thread->states[SCHED_STATE_RUNNING].weight_ns;
		total_ns += thread_total_ns(thread);
	}
	if (tally->cpu_samples > 0)
		quality->cpu_hz = tally->cpu_samples * NS_PER_S /
				  (running_ns >= RATE_MIN_RUNNING_NS ? running_ns : weight_ns);
	if (total_ns > 0)
		quality->sweep_hz = tally->sweeps * NS_PER_S / total_ns;
}

struct profile *tally_build(struct tally *tally, GHashTable *late)
{
	bool with_kernel = tally->scope->viewer.privileged;

	tally->profile = profile_new();

	struct translator *translator =
		translator_new(tally->profile, tally->labels, with_kernel, late);

	for (size_t i = 0; i < tally->n_blocks; i++) {
		const struct block_tally *block = &tally->blocks[i];
		g_autofree struct translated_node *nodes =
			translator_translate(translator, block->view, block->used_nodes);

		tally_share_block(tally, block, nodes);
	}
	translator_free(translator);
	for (size_t i = 0; i < tally->selected->len; i++)
		tally_add_unsampled(tally, tally->selected->pdata[i]);

	tally->info.since_unix_ns = tally->since_ns + tally->unix_offset_ns;
	tally->info.until_unix_ns = tally->until_ns + tally->unix_offset_ns;
	tally->info.kernel_hidden = !with_kernel;
	tally->info.quality.lost = llround(tally->lost);
	tally_set_rates(tally, &tally->info.quality);
	profile_set_info(tally->profile, &tally->info);
	profile_count_quality(tally->profile);
	return g_steal_pointer(&tally->profile);
}
