/* The second reading of a tally: each stack's share of its thread's totals, as a profile. */
#include "daemon/capture/query/sharing.h"

#include "daemon/profile/hash.h"

#include <math.h>

/* With less running time than this, counting samples says little about their rate. */
#define RATE_MIN_RUNNING_NS (500 * NS_PER_MS)

/* A start time in nanoseconds does not recur with the same PID, even in another boot. */
static uint64_t process_key_id(const struct process_key *key)
{
	return key->start_ns * HASH_MULTIPLIER + ((uint64_t)key->pid << 32 | key->exec_id);
}

static char *process_list_ancestors(const struct process *process, int64_t unix_offset_ns)
{
	GString *list = g_string_new(NULL);

	for (uint32_t i = 0; i < process->n_ancestors; i++) {
		const struct tenure *ancestor = process->ancestors[i];

		g_string_append_printf(list, "%s%u", list->len ? " " : "", ancestor->pid);
		if (ancestor->ended_ns)
			g_string_append_printf(list, "@%" G_GUINT64_FORMAT,
					       (ancestor->ended_ns + unix_offset_ns) / NS_PER_MS);
	}
	return g_string_free(list, !list->len);
}

static uint32_t sharing_process_index(struct sharing *sharing, const struct process *process)
{
	uint32_t index = GPOINTER_TO_UINT(g_hash_table_lookup(sharing->processes, process));

	if (index)
		return index - 1;

	struct profile_process described = process_describe(process);
	uint64_t since_ns = sharing->tally->input.since_ns;
	g_autofree char *ancestors = process_list_ancestors(process, sharing->unix_offset_ns);

	described.id = process_key_id(&process->key) + sharing->tally->input.boot_salt;
	described.ancestors = ancestors;
	if (process->owner_uid != OWNER_NOBODY && process->owner_since_ns <= since_ns) {
		described.has_owner = true;
		described.owner_uid = process->owner_uid;
		described.owner_gid = process->owner_gid;
	}
	described.start_unix_ns = process->key.start_ns + sharing->unix_offset_ns;
	if (process->ended_ns)
		described.ended_unix_ns = process->ended_ns + sharing->unix_offset_ns;
	/* Only a PID's last program speaks for its children. */
	if (!process->ended_ns || process->exited) {
		described.n_children = g_hash_table_size(sharing->tally->children);
		described.children_running_ns = sharing->tally->children_running_ns;
	}
	index = profile_add_process(sharing->profile, &described);
	g_hash_table_insert(sharing->processes, (void *)process, GUINT_TO_POINTER(index + 1));
	return index;
}

uint32_t sharing_thread_index(struct sharing *sharing, struct thread_tally *tallied)
{
	const struct thread *thread = tallied->thread;

	if (tallied->index != NO_INDEX)
		return tallied->index;
	g_mutex_lock(sharing->labels);

	struct profile_thread described = {sharing_process_index(sharing, thread->process),
					   thread->tid,
					   thread_name(thread),
					   thread->exited_ns != 0,
					   llround(tallied->lost),
					   thread_tally_shortest_stall_ns(sharing->tally, tallied)};

	tallied->index = profile_add_thread(sharing->profile, &described);
	g_mutex_unlock(sharing->labels);
	return tallied->index;
}

static bool sharing_wants(const struct sharing *sharing, const struct profile_entry *entry)
{
	return selection_matches_state(sharing->selection, entry->state) &&
	       selection_matches_cmdline(sharing->selection, entry->title);
}

static void sharing_flush(struct sharing *sharing)
{
	profile_add_entries(sharing->profile, sharing->pending, sharing->n_pending);
	sharing->n_pending = 0;
}

/* Returns whether the selection wants the entry. Its title must last until the next flush. */
static bool sharing_add_entry(struct sharing *sharing, struct thread_tally *thread,
			      struct profile_entry *entry)
{
	if (!sharing_wants(sharing, entry) || (!entry->ns && !entry->samples))
		return false;
	entry->thread = sharing_thread_index(sharing, thread);
	sharing->pending[sharing->n_pending++] = *entry;
	if (sharing->n_pending == MAX_PENDING_ENTRIES)
		sharing_flush(sharing);
	return true;
}

/* Without its kernel frames, a stack may have none left. */
uint32_t sharing_stack(struct sharing *sharing, size_t block, uint32_t node)
{
	uint32_t stack = node ? sharing_node(sharing, block, node)->stack : STACK_EMPTY;

	if (stack != STACK_EMPTY)
		return stack;
	return profile_intern_stack(
		sharing->profile, STACK_EMPTY,
		profile_intern_marker(sharing->profile,
				      node ? MARKER_UNAVAILABLE : MARKER_UNSAMPLED));
}

/* A thread that was never sampled has its process's latest title. */
static text_t *sharing_default_title(struct sharing *sharing, const struct thread *thread)
{
	text_t *title = NULL;

	g_mutex_lock(sharing->labels);
	text_assign(&title, thread->process->title);
	g_mutex_unlock(sharing->labels);
	return title;
}

struct profile_entry sharing_describe(struct sharing *sharing, size_t block,
				      const struct moment *moment, text_t **fallback)
{
	const struct block_view *view = sharing->tally->blocks[block].view;
	const struct thread *thread = view->threads[moment->thread];
	const struct wait_facts *facts = &view->facts[moment->facts];
	struct verdict verdict = wait_classify(
		moment->state, facts,
		translator_clues(sharing->translator, sharing_node(sharing, block, moment->node)));
	uint32_t lock = translator_lock(sharing->translator, &verdict, facts->symbol,
					thread->process->key.pid);

	if (verdict.holder_tid && facts->owner_addr)
		holders_name_lock(sharing->tally->holders, thread->process, facts->owner_addr,
				  lock);
	if (!moment->title)
		*fallback = sharing_default_title(sharing, thread);
	return (struct profile_entry){
		.stack = sharing_stack(sharing, block, moment->node),
		.state = verdict.state,
		.title = moment->title ? view->titles[moment->title] : *fallback,
		.wait = {lock, verdict.holder_tid, verdict.flags},
	};
}

/* Rounds the running sum, not each share, so that the shares add up to the total exactly. */
static uint64_t state_take_share(struct state_tally *state, double weight_ns)
{
	uint64_t before_ns = state->shared_ns;

	state->shared_weight_ns += weight_ns;
	state->shared_ns = llround(state->total_ns * (state->shared_weight_ns / state->weight_ns));
	return state->shared_ns - before_ns;
}

/* The accounts do not tell spinning from running, or waiting from blocked; the stacks do. */
static void sharing_track(struct sharing *sharing, const struct thread_tally *thread,
			  const struct moment *moment, const struct profile_entry *entry)
{
	uint64_t since_ns = MAX(sub_or_zero(moment->until_ns, moment->weight_ns), thread->since_ns);
	uint64_t until_ns = MIN(moment->until_ns, sharing->tally->input.until_ns);

	if (entry->state != thread_state_whole(entry->state))
		series_add(sharing->tally->series, thread->position, entry->state,
			   (int64_t)since_ns + sharing->unix_offset_ns,
			   (int64_t)until_ns + sharing->unix_offset_ns,
			   (double)MIN(entry->ns, sub_or_zero(until_ns, since_ns)));
}

static void sharing_add_block(struct sharing *sharing, size_t index)
{
	const struct block_tally *block = &sharing->tally->blocks[index];
	struct block_reader reader = block_read(block->view);
	struct moment moment;

	while (block_next(&reader, &moment)) {
		struct thread_tally *thread = block->threads[moment.thread];
		bool counts =
			moment.kind == MOMENT_STACK && thread && thread->role == ROLE_SELECTED;
		double share = counts ? moment_share(sharing->tally, thread->since_ns, &moment) : 0;

		if (!counts || share == 0)
			continue;

		g_autoptr(text_t) title = NULL;
		struct profile_entry entry = sharing_describe(sharing, index, &moment, &title);

		entry.truncation = sharing_node(sharing, index, moment.node)->truncation;
		entry.samples = llround(moment.samples * share);
		entry.ns =
			state_take_share(&thread->states[moment.state], moment.weight_ns * share);
		if (!sharing_add_entry(sharing, thread, &entry))
			continue;
		if (title)
			sharing_flush(sharing);
		sharing_track(sharing, thread, &moment, &entry);
		if (entry.truncation)
			sharing->info.quality.truncated_by[entry.truncation - 1] += entry.samples;
	}
	sharing_flush(sharing);
}

static enum thread_state state_without_facts(enum sched_state state)
{
	return wait_classify(state, &(struct wait_facts){0}, &(struct path_clues){0}).state;
}

static void sharing_add_unsampled(struct sharing *sharing, struct thread_tally *thread)
{
	g_autoptr(text_t) title = sharing_default_title(sharing, thread->thread);

	for (int state = 0; state < N_SCHED_STATES; state++) {
		struct profile_entry entry = {.state = state_without_facts(state),
					      .title = title,
					      .samples = llround(thread->states[state].samples),
					      .ns = llround(thread->states[state].total_ns)};

		if (thread->states[state].weight_ns > 0 || !entry.ns)
			continue;
		if (selection_needs_stacks(sharing->selection))
			entry.stack = sharing_stack(sharing, 0, 0);
		sharing_add_entry(sharing, thread, &entry);
	}
	sharing_flush(sharing);
}

static void sharing_add_presence(struct sharing *sharing, const struct presence *presence)
{
	size_t block = tally_find_block(sharing->tally, presence->block);
	struct thread_tally *thread =
		sharing->tally->blocks[block].threads[presence->moment.thread];
	g_autoptr(text_t) title = NULL;

	if (!thread || thread->role != ROLE_SELECTED)
		return;

	struct profile_entry entry = sharing_describe(sharing, block, &presence->moment, &title);
	/* A program's own lock is often waited for in a loop that a timer or a signal wakes. */
	bool loops = profile_locks(sharing->profile, NULL)[entry.wait.lock].kind == LOCK_OTHER;

	entry.wait.flags |= presence->at_least ? WAIT_AT_LEAST : 0;
	if (sharing_wants(sharing, &entry))
		profile_add_presence(sharing->profile,
				     &(struct profile_presence){
					     sharing_thread_index(sharing, thread), entry.stack,
					     entry.state, entry.wait,
					     loops ? presence->resumed_ns : presence->waited_ns});
}

static void sharing_add_holdings(struct sharing *sharing)
{
	const struct holders *holders = sharing->tally->holders;
	const GArray *moments = holders_moments(holders);

	for (size_t i = 0; i < moments->len; i++) {
		const struct holder_moment *moment =
			&g_array_index(moments, struct holder_moment, i);
		struct profile_holding holding = {
			.lock = holders_find_lock(holders, moment),
			.tid = moment->thread->tid,
			.state = state_without_facts(moment->state),
			.samples = moment->samples,
			.ns = moment->ns,
		};

		if (holding.lock == NO_LOCK)
			continue;
		holding.stack = sharing_stack(sharing, moment->block, moment->node);
		g_mutex_lock(sharing->labels);
		holding.name = thread_name(moment->thread);
		profile_add_holding(sharing->profile, &holding);
		g_mutex_unlock(sharing->labels);
	}
}

static void quality_set_rates(struct profile_quality *quality, const struct tally *tally)
{
	double running_ns = 0, weight_ns = 0, total_ns = 0;

	for (size_t i = 0; i < tally->selected->len; i++) {
		const struct thread_tally *thread = tally->selected->pdata[i];

		running_ns += thread->states[SCHED_STATE_RUNNING].total_ns;
		weight_ns += thread->states[SCHED_STATE_RUNNING].weight_ns;
		total_ns += thread_total_ns(thread);
	}
	if (running_ns >= RATE_MIN_RUNNING_NS || weight_ns > 0)
		quality->cpu_hz = tally->cpu_samples * NS_PER_S /
				  (running_ns >= RATE_MIN_RUNNING_NS ? running_ns : weight_ns);
	if (total_ns > 0)
		quality->sweep_hz = tally->sweeps * NS_PER_S / total_ns;
}

static void sharing_set_info(struct sharing *sharing)
{
	const struct tally *tally = sharing->tally;

	sharing->info.kernel_hidden = !tally->input.scope->viewer.privileged;
	sharing->info.quality.lost = llround(tally->lost) + tally->input.n_late;
	quality_set_rates(&sharing->info.quality, tally);
	profile_set_info(sharing->profile, &sharing->info);
	profile_count_quality(sharing->profile);
}

/* Blocks mostly repeat each other's sites and stacks, so the largest speaks for all. */
static void sharing_reserve(struct sharing *sharing)
{
	const struct tally *tally = sharing->tally;
	uint32_t n_sites = 0, n_nodes = 0;

	for (size_t i = 0; i < tally->n_blocks; i++) {
		n_sites = MAX(n_sites, tally->blocks[i].n_used_sites);
		n_nodes = MAX(n_nodes, tally->blocks[i].n_used_nodes);
	}
	profile_reserve(sharing->profile, n_sites, n_nodes,
			MIN(tally->n_stack_moments, n_nodes + tally->selected->len));
}

struct profile *tally_build(struct tally *tally, GHashTable *late)
{
	const struct tally_input *input = &tally->input;
	g_autoptr(GHashTable) processes = g_hash_table_new(NULL, NULL);
	g_autoptr(GPtrArray) nodes = g_ptr_array_new_with_free_func(g_free);
	struct sharing sharing = {tally,
				  input->scope->selection,
				  input->labels,
				  profile_new(),
				  .nodes = nodes,
				  .processes = processes,
				  .unix_offset_ns = input->unix_offset_ns};
	struct profile_info *info = &sharing.info;
	bool needs_stacks = selection_needs_stacks(sharing.selection);

	info->since_unix_ns = (int64_t)input->since_ns + input->unix_offset_ns;
	info->until_unix_ns = (int64_t)input->until_ns + input->unix_offset_ns;
	sharing_reserve(&sharing);
	sharing.translator = translator_new(
		&(struct translator_options){sharing.profile, input->labels, input->rules, late,
					     input->scope->viewer.privileged});
	for (size_t i = 0; (needs_stacks || tally->stalls->len) && i < tally->n_blocks; i++) {
		const struct block_tally *block = &tally->blocks[i];

		g_ptr_array_add(nodes, translator_translate(sharing.translator, block->view,
							    block->used_nodes, block->used_sites,
							    block->n_used_sites));
		/* Otherwise only its stalls need stacks, and there are no weights to share by. */
		if (needs_stacks)
			sharing_add_block(&sharing, i);
	}
	for (size_t i = 0; i < tally->selected->len; i++)
		sharing_add_unsampled(&sharing, tally->selected->pdata[i]);
	for (size_t i = 0; nodes->len && input->presences && i < input->presences->len; i++)
		sharing_add_presence(&sharing,
				     &g_array_index(input->presences, struct presence, i));
	sharing_add_holdings(&sharing);
	sharing_add_stalls(&sharing);
	sharing_set_info(&sharing);
	tracks_write(tally, sharing.profile);
	translator_free(sharing.translator);
	return sharing.profile;
}
