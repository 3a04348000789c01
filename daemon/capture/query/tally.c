/* The first reading: totals, weights, and what will have to be named. */
#include "daemon/capture/query/tally_parts.h"

#define LOOKAHEAD 16

static enum role tally_role(struct tally *tally, const struct thread *thread)
{
	const struct scope *scope = tally->input.scope;
	const struct selection *selection = scope->selection;
	const struct process *process = thread->process;
	bool picked = scope_picks(scope, process) &&
		      selection_matches_thread(selection, thread->tid, thread_name(thread));

	if (!scope_may_see(scope, process)) {
		tally->met_hidden |= picked;
		return ROLE_NONE;
	}
	if (picked)
		return ROLE_SELECTED;
	if (selection->pid && !selection->children &&
	    process_descends_from(process, selection->pid, scope->since_ns))
		return ROLE_CHILD;
	return ROLE_NONE;
}

/* From when on the viewer may see @process in the period. Under the labels lock. */
static uint64_t tally_visible_since_ns(const struct tally *tally, const struct process *process)
{
	const struct scope *scope = tally->input.scope;

	if (!scope_may_see(scope, process))
		return UINT64_MAX;
	return MAX(tally->input.since_ns, scope->viewer.privileged ? 0 : process->owner_since_ns);
}

static struct thread_tally *tally_find_thread(struct tally *tally, const struct thread *thread)
{
	struct thread_tally *found = g_hash_table_lookup(tally->threads, thread);

	if (found)
		return found;
	g_mutex_lock(tally->input.labels);

	struct thread_tally fresh = {thread, tally_role(tally, thread),
				     tally_visible_since_ns(tally, thread->process), NO_INDEX};

	if (!tally->input.scope->viewer.privileged)
		fresh.owned_since_ns = thread->process->owner_since_ns;
	g_mutex_unlock(tally->input.labels);
	if (fresh.role == ROLE_NONE)
		return NULL;
	fresh.position = tally->selected->len;
	found = g_memdup2(&fresh, sizeof(fresh));
	g_hash_table_insert(tally->threads, (void *)thread, found);
	if (found->role == ROLE_SELECTED)
		g_ptr_array_add(tally->selected, found);
	return found;
}

double moment_share(const struct tally *tally, uint64_t since_ns, const struct moment *moment)
{
	const struct span *span = &moment->span;
	uint64_t until_ns = tally->input.until_ns;

	if (moment->kind == MOMENT_STACK && moment->state == SCHED_STATE_RUNNING)
		return moment->until_ns > since_ns && moment->until_ns <= until_ns;

	uint64_t length_ns = moment->kind == MOMENT_STACK
				     ? moment->weight_ns
				     : span->running_ns + span->runnable_ns + span->blocked_ns;

	since_ns = MAX(since_ns, sub_or_zero(moment->until_ns, length_ns));
	return (double)sub_or_zero(MIN(moment->until_ns, until_ns), since_ns) / length_ns;
}

static void tally_add_span(struct tally *tally, struct thread_tally *thread,
			   const struct span *span, double share)
{
	if (thread->role == ROLE_CHILD) {
		tally->children_running_ns += span->running_ns * share;
		if (span->running_ns)
			g_hash_table_add(tally->children, thread->thread->process->tenure);
		return;
	}
	thread->states[SCHED_STATE_RUNNING].total_ns += span->running_ns * share;
	thread->states[SCHED_STATE_RUNNABLE].total_ns += span->runnable_ns * share;
	thread->states[SCHED_STATE_BLOCKED].total_ns += span->blocked_ns * share;
	thread_tally_note_sweeps(thread, span);
	tracks_add_span(tally, thread, span);
	tally->sweeps += span->sweeps * share;
	tally->lost += span->lost * share;
	thread->lost += span->lost * share;
}

void tally_use(struct tally *tally, struct block_tally *block, const struct moment *moment)
{
	const struct block_view *view = block->view;
	const struct site *symbol = view->facts[moment->facts].symbol;

	if (symbol)
		g_hash_table_add(tally->modules, symbol->module);
	for (uint32_t node = moment->node; node && !block->used_nodes[node];
	     node = view->nodes[node].caller)
		block->used_nodes[node] = true;
}

/* Sites lie scattered in memory. In a list they can be fetched ahead, as they cannot in a stack. */
static void tally_list_sites(struct tally *tally, struct block_tally *block)
{
	const struct block_view *view = block->view;
	g_autofree bool *listed = g_new0(bool, view->n_sites);
	uint32_t *sites = g_new(uint32_t, view->n_sites + 1), count = 0;
	const struct module *last = NULL;

	for (uint32_t node = 1; node < view->n_nodes; node++) {
		uint32_t site = view->nodes[node].site;

		block->n_used_nodes += block->used_nodes[node];
		if (block->used_nodes[node] && !listed[site]) {
			listed[site] = true;
			sites[count++] = site;
		}
	}
	for (uint32_t i = 0; i < count; i++) {
		struct module *module = view->sites[sites[i]]->module;

		__builtin_prefetch(view->sites[sites[MIN(i + LOOKAHEAD, count - 1)]]);
		if (module != last)
			g_hash_table_add(tally->modules, module);
		last = module;
	}
	block->used_sites = sites;
	block->n_used_sites = count;
}

static void tally_add_stack(struct tally *tally, struct block_tally *block,
			    struct thread_tally *thread, const struct moment *moment, double share)
{
	const struct wait_facts *facts = &block->view->facts[moment->facts];

	tally->cpu_samples += moment->state == SCHED_STATE_RUNNING;
	if (!selection_needs_stacks(tally->input.scope->selection)) {
		thread->states[moment->state].samples += moment->samples * share;
		return;
	}
	thread->states[moment->state].weight_ns += moment->weight_ns * share;
	tally->n_stack_moments++;
	tally_use(tally, block, moment);
	if (facts->holder_tid && facts->owner_addr)
		holders_add_claim(
			tally->holders, thread->thread->process, facts,
			MAX(sub_or_zero(moment->until_ns, moment->weight_ns), thread->since_ns),
			MIN(moment->until_ns, tally->input.until_ns));
}

static void tally_weigh_block(struct tally *tally, struct block_tally *block)
{
	const struct block_view *view = block->view;
	struct block_reader reader = block_read(view);
	struct moment moment;

	block->used_nodes = g_new0(bool, view->n_nodes);
	block->threads = g_new0(struct thread_tally *, view->n_threads + 1);
	for (uint32_t i = 0; i < view->n_threads; i++) {
		__builtin_prefetch(view->threads[MIN(i + LOOKAHEAD, view->n_threads - 1)]);
		block->threads[i] = tally_find_thread(tally, view->threads[i]);
	}
	while (block_next(&reader, &moment)) {
		struct thread_tally *thread = block->threads[moment.thread];
		double share = thread ? moment_share(tally, thread->since_ns, &moment) : 0;

		if (!thread || share == 0)
			continue;
		if (moment.kind == MOMENT_SPAN)
			tally_add_span(tally, thread, &moment.span, share);
		else if (thread->role == ROLE_SELECTED)
			tally_add_stack(tally, block, thread, &moment, share);
	}
}

static void tally_use_presences(struct tally *tally, struct block_tally *block)
{
	const GArray *presences = tally->input.presences;

	for (size_t i = 0; presences && i < presences->len; i++) {
		const struct presence *presence = &g_array_index(presences, struct presence, i);

		if (presence->block == block->view->block)
			tally_use(tally, block, &presence->moment);
	}
}

/* A holder need not be among the selected threads, only visible. */
static void tally_seek_holders(struct tally *tally, size_t index)
{
	struct block_tally *block = &tally->blocks[index];
	const struct block_view *view = block->view;
	g_autofree uint64_t *since_ns = g_new(uint64_t, view->n_threads + 1);
	struct block_reader reader = block_read(view);
	struct moment moment;

	for (uint32_t i = 0; i < view->n_threads; i++) {
		since_ns[i] = UINT64_MAX;
		if (!holders_have_claim(tally->holders, view->threads[i]->tid))
			continue;
		g_mutex_lock(tally->input.labels);
		since_ns[i] = tally_visible_since_ns(tally, view->threads[i]->process);
		g_mutex_unlock(tally->input.labels);
	}
	while (block_next(&reader, &moment))
		if (moment.kind == MOMENT_STACK && moment.node &&
		    moment_share(tally, since_ns[moment.thread], &moment) > 0 &&
		    holders_add_moment(tally->holders, view->threads[moment.thread], index, &moment,
				       &view->facts[moment.facts]))
			tally_use(tally, block, &moment);
}

size_t tally_find_block(const struct tally *tally, const struct block *block)
{
	size_t index = tally->input.views->len - 1;

	while (g_array_index(tally->input.views, struct block_view, index).block != block)
		index--;
	return index;
}

struct tally *tally_new(const struct tally_input *input)
{
	struct tally *tally = g_new0(struct tally, 1);

	tally->input = *input;
	tally->n_blocks = input->views->len;
	tally->blocks = g_new0(struct block_tally, tally->n_blocks);
	tally->threads = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	tally->selected = g_ptr_array_new();
	tally->modules = g_hash_table_new(NULL, NULL);
	tally->children = g_hash_table_new(NULL, NULL);
	tally->holders = holders_new();
	tally->stalls = g_ptr_array_new();
	tally->series = tracks_new(input);
	for (size_t i = 0; i < tally->n_blocks; i++) {
		tally->blocks[i].view = &g_array_index(input->views, struct block_view, i);
		tally_weigh_block(tally, &tally->blocks[i]);
		tally_use_presences(tally, &tally->blocks[i]);
		tally_take_stalls(tally, &tally->blocks[i]);
	}
	for (size_t i = 0; i < tally->n_blocks && !holders_are_empty(tally->holders); i++)
		tally_seek_holders(tally, i);
	for (size_t i = 0; i < tally->n_blocks; i++)
		tally_list_sites(tally, &tally->blocks[i]);
	return tally;
}

void tally_free(struct tally *tally)
{
	if (!tally)
		return;
	for (size_t i = 0; i < tally->n_blocks; i++) {
		g_free(tally->blocks[i].threads);
		g_free(tally->blocks[i].used_nodes);
		g_free(tally->blocks[i].used_sites);
	}
	g_free(tally->blocks);
	g_hash_table_unref(tally->threads);
	g_ptr_array_unref(tally->selected);
	g_hash_table_unref(tally->modules);
	g_hash_table_unref(tally->children);
	g_ptr_array_unref(tally->stalls);
	series_free(tally->series);
	holders_free(tally->holders);
	g_free(tally);
}

GHashTable *tally_modules(const struct tally *tally)
{
	return tally->modules;
}

double thread_total_ns(const struct thread_tally *thread)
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
