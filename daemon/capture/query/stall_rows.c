/* The timeline's stalls, as rows of a profile. */
#include "daemon/capture/query/sharing.h"
#include "daemon/capture/stalls/detector.h"
#include "daemon/profile/stalls.h"

/* The path common to a stall's samples may leave out strays, such as a signal handler's. */
#define COMMON_SHARE 0.8

/* The sweep rate is judged over so many sweeps, whose intervals vary by half either way. */
#define RATE_SWEEPS 64
#define LONGEST_INTERVAL 1.5

void thread_tally_note_sweeps(struct thread_tally *thread, const struct span *span)
{
	thread->sweeps.count += span->sweeps;
	thread->sweeps.length_ns += span->running_ns + span->runnable_ns + span->blocked_ns;
	if (thread->sweeps.count < RATE_SWEEPS)
		return;
	thread->sweeps.interval_ns =
		MAX(thread->sweeps.interval_ns, thread->sweeps.length_ns / thread->sweeps.count);
	thread->sweeps.count = thread->sweeps.length_ns = 0;
}

uint64_t thread_tally_shortest_stall_ns(const struct tally *tally,
					const struct thread_tally *thread)
{
	uint64_t rest_ns = thread->sweeps.length_ns / MAX(thread->sweeps.count, 1);
	uint64_t interval_ns = thread->sweeps.interval_ns;

	/* A few sweeps at the end count only if they are clearly slower. */
	if (!interval_ns || thread->sweeps.length_ns > interval_ns * RATE_SWEEPS)
		interval_ns = rest_ns;
	if (tally->input.sweep_interval_ns)
		interval_ns = MIN(interval_ns, tally->input.sweep_interval_ns);
	/* A wait for a child is a stall whatever the habits, and those can be forgotten since. */
	if (!thread->thread->has_known_habits && !thread->has_stalled)
		return 0;
	return STALL_FLOOR_NS + (uint64_t)(LONGEST_INTERVAL * interval_ns);
}

static bool tally_wants_stall(const struct tally *tally, const struct thread_tally *thread,
			      const struct stall_note *note)
{
	const struct tally_input *input = &tally->input;

	if (!thread || thread->role != ROLE_SELECTED || note->start_ns >= input->until_ns)
		return false;
	/* The process became the viewer's only in the course of it. */
	if (note->start_ns < thread->owned_since_ns)
		return false;
	/* History has gone past a stall that took a while to be recognised. */
	return note->start_ns + note->duration_ns > input->since_ns ||
	       (input->is_kept && note->found_ns > input->since_ns);
}

static void tally_take_stall(struct tally *tally, struct block_tally *block,
			     const struct stall_note *note)
{
	if (!tally_wants_stall(tally, block->threads[note->idle.thread], note))
		return;
	block->threads[note->idle.thread]->has_stalled = true;
	g_ptr_array_add(tally->stalls, (void *)note);
	tally_use(tally, block, &note->idle);
	for (uint32_t i = 0; i < note->n_parts; i++)
		tally_use(tally, block,
			  &(struct moment){.node = note->parts[i].node,
					   .facts = note->parts[i].facts});
}

void tally_take_stalls(struct tally *tally, struct block_tally *block)
{
	const GPtrArray *unwritten = tally->input.stalls;

	for (uint32_t i = 0; i < block->view->n_stalls; i++)
		tally_take_stall(tally, block, block->view->stalls[i]);
	for (size_t i = 0; unwritten && i < unwritten->len; i++)
		if (((struct stall_note *)unwritten->pdata[i])->block == block->view->block)
			tally_take_stall(tally, block, unwritten->pdata[i]);
}

/* The parts of one stall, translated. */
struct parts {
	const struct profile *profile;
	uint32_t count;
	struct profile_entry entries[MAX_GLIMPSES];
	GArray *paths[MAX_GLIMPSES]; /* each stack and its callers, outermost first */
	uint64_t total_ns;
};

static GArray *stack_list_path(const struct profile *profile, uint32_t stack)
{
	const struct profile_stack *stacks = profile_stacks(profile, NULL);
	GArray *path = g_array_new(false, false, sizeof(uint32_t));
	uint32_t depth = 0;

	for (uint32_t at = stack; at != STACK_EMPTY; at = stacks[at].caller)
		depth++;
	g_array_set_size(path, depth);
	for (uint32_t at = stack; at != STACK_EMPTY; at = stacks[at].caller)
		g_array_index(path, uint32_t, --depth) = at;
	return path;
}

static const char *stack_function_name(const struct profile *profile, uint32_t stack)
{
	uint32_t frame = profile_stacks(profile, NULL)[stack].frame;
	const struct profile_function *function =
		&profile_functions(profile, NULL)[profile_frames(profile, NULL)[frame].function];

	return function_name_without_tier(function->kind, function->name);
}

/* How many of their outermost functions are the same. */
static uint32_t parts_count_common(const struct parts *parts, uint32_t first, uint32_t second)
{
	const GArray *a = parts->paths[first], *b = parts->paths[second];
	uint32_t count = 0;

	for (; count < MIN(a->len, b->len); count++) {
		uint32_t left = g_array_index(a, uint32_t, count);
		uint32_t right = g_array_index(b, uint32_t, count);

		if (left != right && strcmp(stack_function_name(parts->profile, left),
					    stack_function_name(parts->profile, right)) != 0)
			break;
	}
	return count;
}

/* The time of the parts that have the first @depth functions in common with one. */
static uint64_t parts_weigh_path(const struct parts *parts, const uint32_t *common, uint32_t depth)
{
	uint64_t weight_ns = 0;

	for (uint32_t i = 0; i < parts->count; i++)
		weight_ns += common[i] >= depth ? parts->entries[i].ns : 0;
	return weight_ns;
}

/* Sets the two stacks of @stall, and returns the part that has the heaviest. */
static uint32_t parts_choose_stacks(const struct parts *parts, struct profile_stall *stall)
{
	uint32_t common[MAX_GLIMPSES], deepest = 0, heaviest = 0;
	uint64_t most_ns = 0;

	for (uint32_t i = 0; i < parts->count; i++) {
		uint32_t depth = parts->paths[i]->len;

		for (uint32_t j = 0; j < parts->count; j++)
			common[j] = parts_count_common(parts, i, j);

		uint64_t weight_ns = parts_weigh_path(parts, common, depth) + parts->entries[i].ns;

		if (weight_ns > most_ns) {
			most_ns = weight_ns;
			heaviest = i;
		}
		while (depth > deepest &&
		       parts_weigh_path(parts, common, depth) < COMMON_SHARE * parts->total_ns)
			depth--;
		if (depth > deepest) {
			deepest = depth;
			stall->stack = g_array_index(parts->paths[i], uint32_t, depth - 1);
		}
	}
	stall->heaviest_stack = parts->entries[heaviest].stack;
	return heaviest;
}

/* The accounts give the state, and the heaviest part in that state says what kind of it. */
static void parts_choose_state(const struct parts *parts, const struct stall_note *note,
			       struct profile_stall *stall)
{
	uint64_t blocked_ns = note->duration_ns - note->running_ns - note->runnable_ns;
	enum sched_state state = SCHED_STATE_RUNNING;
	uint64_t most_ns = 0;

	stall->state = STATE_RUNNING;
	if (blocked_ns > MAX(note->running_ns, note->runnable_ns)) {
		state = SCHED_STATE_BLOCKED;
		stall->state = STATE_BLOCKED;
	} else if (note->runnable_ns > note->running_ns) {
		state = SCHED_STATE_RUNNABLE;
		stall->state = STATE_RUNNABLE;
	}
	for (uint32_t i = 0; i < parts->count; i++) {
		if (note->parts[i].state != state || parts->entries[i].ns <= most_ns)
			continue;
		most_ns = parts->entries[i].ns;
		stall->state = parts->entries[i].state;
		stall->wait = parts->entries[i].wait;
	}
}

/* Returns false if a wait rule says that the thread was idle there after all. */
static bool sharing_describe_stall(struct sharing *sharing, size_t block,
				   const struct stall_note *note, struct profile_stall *stall)
{
	struct parts parts = {sharing->profile, note->n_parts};

	for (uint32_t i = 0; i < parts.count; i++) {
		const struct stall_part *part = &note->parts[i];
		struct moment moment = note->idle;
		g_autoptr(text_t) title = NULL;

		moment.state = part->state;
		moment.node = part->node;
		moment.facts = part->facts;
		parts.entries[i] = sharing_describe(sharing, block, &moment, &title);
		parts.entries[i].ns = part->weight_ns;
		parts.total_ns += part->weight_ns;
		parts.paths[i] = stack_list_path(sharing->profile, parts.entries[i].stack);
	}
	parts_choose_state(&parts, note, stall);

	const struct stall_part *heaviest = &note->parts[parts_choose_stacks(&parts, stall)];
	const struct wait_rule *rule =
		translator_clues(sharing->translator, sharing_node(sharing, block, heaviest->node))
			->program;

	for (uint32_t i = 0; i < parts.count; i++)
		g_array_unref(parts.paths[i]);
	return !rule || rule->kind != LOCK_NONE || heaviest->state != SCHED_STATE_BLOCKED;
}

/* Where the holder spent most of the stall. Returns that thread, or NULL. */
static const struct thread *sharing_find_holder(struct sharing *sharing,
						const struct stall_note *note,
						struct profile_stall *stall)
{
	const struct holders *holders = sharing->tally->holders;
	const GArray *moments = holders_moments(holders);
	g_autoptr(GHashTable) weights_us = g_hash_table_new(NULL, NULL);
	const struct thread *holder = NULL;
	size_t most_us = 0;

	for (size_t i = 0; i < moments->len; i++) {
		const struct holder_moment *moment =
			&g_array_index(moments, struct holder_moment, i);

		if (moment->until_ns < note->start_ns ||
		    moment->since_ns > note->start_ns + note->duration_ns ||
		    moment->thread->tid != stall->wait.holder_tid ||
		    holders_find_lock(holders, moment) != stall->wait.lock)
			continue;

		void *stack = GUINT_TO_POINTER(sharing_stack(sharing, moment->block, moment->node));
		size_t weight_us = GPOINTER_TO_SIZE(g_hash_table_lookup(weights_us, stack)) +
				   moment->ns / NS_PER_US;

		g_hash_table_insert(weights_us, stack, GSIZE_TO_POINTER(weight_us));
		if (weight_us >= most_us) {
			most_us = weight_us;
			holder = moment->thread;
			stall->holder_stack = GPOINTER_TO_UINT(stack);
		}
	}
	return holder;
}

/*
 * Whether the stall of a thread of @process may tell of @other. History shows a row to the owner of
 * its process, so there the two must have the same one. Under the labels lock.
 */
static bool sharing_may_tell_of(const struct sharing *sharing, const struct process *process,
				const struct process *other)
{
	const struct tally_input *input = &sharing->tally->input;

	return scope_may_see(input->scope, other) &&
	       (!input->is_kept || process->owner_uid == OWNER_NOBODY ||
		(process->owner_uid == other->owner_uid && process->owner_gid == other->owner_gid));
}

static void sharing_add_stall_row(struct sharing *sharing, const struct block_view *view,
				  const struct stall_note *note, struct profile_stall *stall)
{
	const struct process *process = view->threads[note->idle.thread]->process;
	const struct process *child = note->child ? view->threads[note->child - 1]->process : NULL;
	const struct thread *holder =
		stall->wait.holder_tid ? sharing_find_holder(sharing, note, stall) : NULL;

	g_mutex_lock(sharing->labels);
	if (holder && sharing_may_tell_of(sharing, process, holder->process))
		stall->holder_name = thread_name(holder);
	else
		stall->holder_stack = STACK_EMPTY;
	stall->child_pid = child ? child->key.pid : 0;
	if (child && sharing_may_tell_of(sharing, process, child))
		stall->child_command = child->title ? child->title : child->comm;
	profile_add_stall(sharing->profile, stall);
	g_mutex_unlock(sharing->labels);
}

static void sharing_add_stall(struct sharing *sharing, const struct stall_note *note)
{
	size_t index = tally_find_block(sharing->tally, note->block);
	const struct block_tally *block = &sharing->tally->blocks[index];
	g_autoptr(text_t) title = NULL;
	struct profile_entry idle = sharing_describe(sharing, index, &note->idle, &title);
	struct profile_stall stall = {
		.start_unix_ns = (int64_t)note->start_ns + sharing->unix_offset_ns,
		.duration_ns = note->duration_ns,
		.uncertainty_ns = note->uncertainty_ns,
		.usual_ns = note->usual_ns,
		.ongoing = note->is_ongoing,
		.running_ns = note->running_ns,
		.runnable_ns = note->runnable_ns,
		.samples = note->samples,
		.idle_stack = idle.stack,
	};

	if (!selection_matches_cmdline(sharing->selection, idle.title) ||
	    !sharing_describe_stall(sharing, index, note, &stall) ||
	    !selection_matches_state(sharing->selection, stall.state))
		return;
	stall.thread = sharing_thread_index(sharing, block->threads[note->idle.thread]);
	sharing_add_stall_row(sharing, block->view, note, &stall);
	if (!note->dropped || note->found_ns > sharing->tally->input.until_ns)
		return;

	struct profile_thread thread = profile_threads(sharing->profile, NULL)[stall.thread];

	thread.stalls_dropped += note->dropped;
	profile_set_thread(sharing->profile, stall.thread, &thread);
}

void sharing_add_stalls(struct sharing *sharing)
{
	const GPtrArray *notes = sharing->tally->stalls;

	for (size_t i = 0; i < notes->len; i++)
		sharing_add_stall(sharing, notes->pdata[i]);
	profile_join_stalls(sharing->profile);
}
