#include "daemon/capture/stalls/suspects.h"

#include "daemon/capture/clock.h"

#define SUSPICION_NS (NS_PER_S * 5 * 60)

void suspects_add(struct suspects *suspects, uint32_t pid, uint64_t now_ns)
{
	struct suspect *slot = suspects->all;

	for (size_t i = 1; i < MAX_SUSPECTS && slot->pid != pid; i++)
		if (suspects->all[i].pid == pid || suspects->all[i].stalled_ns < slot->stalled_ns)
			slot = &suspects->all[i];
	suspects->changed |= slot->pid != pid;
	*slot = (struct suspect){pid, now_ns};
}

void suspects_review(struct suspects *suspects, uint64_t now_ns,
		     bool (*is_alive)(void *data, uint32_t pid), void *data)
{
	for (size_t i = 0; i < MAX_SUSPECTS; i++) {
		struct suspect *suspect = &suspects->all[i];

		if (!suspect->pid ||
		    (now_ns < suspect->stalled_ns + SUSPICION_NS && is_alive(data, suspect->pid)))
			continue;
		*suspect = (struct suspect){0};
		suspects->changed = true;
	}
}

bool suspects_take_changes(struct suspects *suspects, GArray **pids)
{
	if (!suspects->changed)
		return false;
	suspects->changed = false;
	*pids = NULL;
	for (size_t i = 0; i < MAX_SUSPECTS; i++) {
		if (!suspects->all[i].pid)
			continue;
		*pids = *pids ?: g_array_new(false, false, sizeof(uint32_t));
		g_array_append_val(*pids, suspects->all[i].pid);
	}
	return true;
}
