#include "daemon/capture/query/recall.h"

#include "daemon/profile/testimony.h"

/* Further off than this, a sample or another wait says nothing about the moment. */
#define NEAR_NS (100 * NS_PER_MS)

/* A thread that ran would have been sampled within a period, so a wait is likelier than that. */
#define FAR_SAMPLE_HANDICAP 4

struct witness {
	uint64_t visible_since_ns;
	bool alive;
	uint64_t doubt; /* of the best moment so far */
	struct presence presence;
	struct testimony testimony;
};

struct recall {
	const struct tally_input *input;
	uint64_t at_ns;
	GHashTable *by_thread;
	GPtrArray *witnesses;
};

/* NULL for a thread that is not selected, or that the viewer could not see at the moment. */
static struct witness *recall_find_witness(struct recall *recall, const struct thread *thread)
{
	const struct scope *scope = recall->input->scope;
	struct witness *witness = g_hash_table_lookup(recall->by_thread, thread);

	if (witness)
		return witness;
	g_mutex_lock(recall->input->labels);

	bool wanted = scope_includes(scope, thread->process) &&
		      selection_matches_thread(scope->selection, thread->tid, thread_name(thread));
	uint64_t since_ns = scope->viewer.privileged ? 0 : thread->process->owner_since_ns;

	g_mutex_unlock(recall->input->labels);
	if (!wanted || since_ns > recall->at_ns)
		return NULL;
	witness = g_new(struct witness, 1);
	*witness = (struct witness){since_ns, .doubt = UINT64_MAX, .testimony = {thread->tid}};
	g_hash_table_insert(recall->by_thread, (void *)thread, witness);
	g_ptr_array_add(recall->witnesses, witness);
	return witness;
}

/* A thread's spans abut, but their ends are logged to the microsecond. */
static void witness_note_span(struct witness *witness, const struct block *block,
			      const struct moment *moment, uint64_t at_ns)
{
	const struct span *span = &moment->span;
	uint64_t length_ns = span->running_ns + span->runnable_ns + span->blocked_ns;

	if (sub_or_zero(moment->until_ns, length_ns) > at_ns ||
	    moment->until_ns + 2 * NS_PER_US < at_ns)
		return;
	witness->alive = true;
	if (witness->testimony.basis == BASIS_NONE)
		witness->presence = (struct presence){
			block, {MOMENT_STACK, moment->thread, at_ns, SCHED_STATE_BLOCKED}};
}

static void witness_note_sample(struct witness *witness, const struct block *block,
				const struct moment *moment, uint64_t at_ns)
{
	int64_t offset_ns = (int64_t)(moment->until_ns - at_ns);
	uint64_t distance_ns = ABS(offset_ns);
	uint64_t doubt =
		1 + distance_ns * (distance_ns > moment->weight_ns ? FAR_SAMPLE_HANDICAP : 1);

	if (distance_ns > MAX(NEAR_NS, moment->weight_ns) || doubt >= witness->doubt)
		return;
	witness->doubt = doubt;
	witness->presence = (struct presence){block, *moment};
	witness->testimony.basis = BASIS_SAMPLE;
	witness->testimony.offset_ns = offset_ns;
}

/* It is certain from when the thread last ran up to the last sweep that found it there. */
static void witness_note_wait(struct witness *witness, const struct block *block,
			      const struct moment *moment, uint64_t at_ns)
{
	uint64_t since_ns = sub_or_zero(moment->until_ns, moment->weight_ns);
	uint64_t began_ns =
		MAX(sub_or_zero(since_ns, moment->earlier_ns), witness->visible_since_ns);
	uint64_t seen_ns = MAX(sub_or_zero(moment->until_ns, moment->unseen_ns), since_ns);
	uint64_t nearest_ns = MAX(MIN(at_ns, seen_ns), began_ns);
	int64_t offset_ns = (int64_t)(nearest_ns - at_ns);
	uint64_t distance_ns = ABS(offset_ns), waited_ns = nearest_ns - began_ns;
	bool covers = since_ns <= at_ns && at_ns <= moment->until_ns;
	uint64_t doubt = distance_ns ? 1 + distance_ns : 0;
	/* Every later part of a wait reaches back to the moment, but its lock may have changed
	 * hands. */
	bool is_closer_part = covers || moment->until_ns < witness->presence.moment.until_ns;

	if ((distance_ns > NEAR_NS && !covers) || doubt > witness->doubt ||
	    (doubt == witness->doubt && !is_closer_part))
		return;
	witness->doubt = doubt;
	witness->presence =
		(struct presence){block, *moment, waited_ns, waited_ns, moment->older_than_daemon};
	witness->testimony.basis = BASIS_WAIT;
	witness->testimony.offset_ns = offset_ns;
}

static void recall_read_block(struct recall *recall, const struct block_view *view)
{
	g_autofree struct witness **witnesses = g_new0(struct witness *, view->n_threads + 1);
	struct block_reader reader = block_read(view);
	struct moment moment;

	for (uint32_t i = 0; i < view->n_threads; i++)
		witnesses[i] = recall_find_witness(recall, view->threads[i]);
	while (block_next(&reader, &moment)) {
		struct witness *witness = witnesses[moment.thread];

		if (!witness || moment.until_ns <= witness->visible_since_ns)
			continue;
		if (moment.kind == MOMENT_SPAN)
			witness_note_span(witness, view->block, &moment, recall->at_ns);
		else if (moment.kind == MOMENT_STACK && moment.state == SCHED_STATE_RUNNING)
			witness_note_sample(witness, view->block, &moment, recall->at_ns);
		else if (moment.kind == MOMENT_STACK)
			witness_note_wait(witness, view->block, &moment, recall->at_ns);
	}
}

void recall_threads(const struct tally_input *input, GArray *testimonies)
{
	g_autoptr(GHashTable) by_thread = g_hash_table_new(NULL, NULL);
	g_autoptr(GPtrArray) witnesses = g_ptr_array_new_with_free_func(g_free);
	struct recall recall = {input, input->until_ns, by_thread, witnesses};

	for (guint i = 0; i < input->views->len; i++)
		recall_read_block(&recall, &g_array_index(input->views, struct block_view, i));
	for (guint i = 0; i < witnesses->len; i++) {
		const struct witness *witness = witnesses->pdata[i];

		if (!witness->alive)
			continue;
		g_array_append_val(input->presences, witness->presence);
		g_array_append_val(testimonies, witness->testimony);
	}
}
