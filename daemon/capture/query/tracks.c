/* A further reading of a tally: each thread's accounts as a time series. */
#include "daemon/capture/query/tally_parts.h"

static void tracks_add_span(struct series *series, const struct tally *tally,
			    const struct thread_tally *thread, const struct span *span,
			    int64_t unix_offset_ns)
{
	const uint64_t ns[N_THREAD_STATES] = {[STATE_RUNNING] = span->running_ns,
					      [STATE_RUNNABLE] = span->runnable_ns,
					      [STATE_BLOCKED] = span->blocked_ns};
	uint64_t length_ns = span->running_ns + span->runnable_ns + span->blocked_ns;
	uint64_t since_ns = MAX(sub_or_zero(span->until_ns, length_ns), thread->since_ns);
	double share = (double)sub_or_zero(span->until_ns, since_ns) / (double)length_ns;

	for (enum thread_state state = 0; state < N_THREAD_STATES; state++) {
		if (ns[state] && selection_matches_state(tally->input.scope->selection, state))
			series_add(series, thread->index, state, (int64_t)since_ns + unix_offset_ns,
				   (int64_t)span->until_ns + unix_offset_ns,
				   (double)ns[state] * share);
	}
}

void tracks_add_spans(struct series *series, const struct tally *tally, int64_t unix_offset_ns)
{
	for (size_t i = 0; series && i < tally->n_blocks; i++) {
		const struct block_tally *block = &tally->blocks[i];
		struct block_reader reader = block_read(block->view);
		struct moment moment;

		while (block_next(&reader, &moment)) {
			const struct thread_tally *thread = block->threads[moment.thread];

			if (moment.kind == MOMENT_SPAN && thread && thread->index != NO_INDEX &&
			    moment.until_ns > thread->since_ns)
				tracks_add_span(series, tally, thread, &moment.span,
						unix_offset_ns);
		}
	}
}
