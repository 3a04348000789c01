/* Each selected thread's accounts as a time series, which the first reading fills as it goes. */
#include "daemon/capture/query/tally_parts.h"

struct series *tracks_new(const struct tally_input *input)
{
	return series_new(&(struct profile_axis){(int64_t)input->since_ns + input->unix_offset_ns,
						 (int64_t)input->until_ns + input->unix_offset_ns,
						 input->scope->selection->period_buckets});
}

void tracks_add_span(struct tally *tally, const struct thread_tally *thread,
		     const struct span *span)
{
	const uint64_t ns[N_THREAD_STATES] = {[STATE_RUNNING] = span->running_ns,
					      [STATE_RUNNABLE] = span->runnable_ns,
					      [STATE_BLOCKED] = span->blocked_ns};
	int64_t unix_offset_ns = tally->input.unix_offset_ns;
	uint64_t length_ns = span->running_ns + span->runnable_ns + span->blocked_ns;
	uint64_t since_ns = MAX(sub_or_zero(span->until_ns, length_ns), thread->since_ns);
	double share = (double)sub_or_zero(span->until_ns, since_ns) / (double)length_ns;

	for (enum thread_state state = 0; state < N_THREAD_STATES; state++) {
		if (ns[state] && selection_matches_state(tally->input.scope->selection, state))
			series_add(tally->series, thread->position, state,
				   (int64_t)since_ns + unix_offset_ns,
				   (int64_t)span->until_ns + unix_offset_ns,
				   (double)ns[state] * share);
	}
}

void tracks_write(struct tally *tally, struct profile *profile)
{
	g_autofree uint32_t *indexes = g_new(uint32_t, tally->selected->len);

	for (size_t i = 0; i < tally->selected->len; i++)
		indexes[i] = ((const struct thread_tally *)tally->selected->pdata[i])->index;
	series_renumber(tally->series, indexes);
	series_write(tally->series, profile, SERIES_PERIOD);
}
