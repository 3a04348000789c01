#include "daemon/capture/stalls/sweep_log.h"

#include <glib.h>

/* The log then reaches as far back as the timeline. */
#define ENTRY_NS (4 * NS_PER_S)

static const struct sweep_log_entry *sweep_log_at(const struct sweep_log *log, size_t index)
{
	return &log->entries[index % SWEEP_LOG_ENTRIES];
}

void sweep_log_note(struct sweep_log *log, uint64_t now_ns, uint64_t sweeps)
{
	if (!log->count || now_ns >= sweep_log_at(log, log->count - 1)->time_ns + ENTRY_NS)
		log->entries[log->count++ % SWEEP_LOG_ENTRIES] =
			(struct sweep_log_entry){now_ns, sweeps};
}

uint64_t sweep_log_interval_ns(const struct sweep_log *log, uint64_t since_ns, uint64_t until_ns)
{
	uint64_t longest_ns = 0;

	for (size_t i = sub_or_zero(log->count, SWEEP_LOG_ENTRIES) + 1; i < log->count; i++) {
		const struct sweep_log_entry *from = sweep_log_at(log, i - 1),
					     *to = sweep_log_at(log, i);

		if (from->time_ns < until_ns && (to->time_ns > since_ns || i + 1 == log->count))
			longest_ns = MAX(longest_ns, (to->time_ns - from->time_ns) /
							     MAX(to->sweeps - from->sweeps, 1));
	}
	return longest_ns;
}
