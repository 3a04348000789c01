#include "daemon/capture/stalls/watchlist.h"

#include "daemon/capture/clock.h"

#define LISTED_FOR_NS (5 * NS_PER_MINUTE)

void watchlist_add(struct watchlist *watchlist, uint32_t pid, uint64_t now_ns)
{
	struct watchlist_slot *slot = watchlist->all;

	for (size_t i = 1; i < WATCHLIST_SIZE && slot->pid != pid; i++)
		if (watchlist->all[i].pid == pid || watchlist->all[i].stalled_ns < slot->stalled_ns)
			slot = &watchlist->all[i];
	watchlist->changed |= slot->pid != pid;
	*slot = (struct watchlist_slot){pid, now_ns};
}

void watchlist_review(struct watchlist *watchlist, uint64_t now_ns,
		      bool (*is_alive)(void *data, uint32_t pid), void *data)
{
	for (size_t i = 0; i < WATCHLIST_SIZE; i++) {
		struct watchlist_slot *slot = &watchlist->all[i];

		if (!slot->pid ||
		    (now_ns < slot->stalled_ns + LISTED_FOR_NS && is_alive(data, slot->pid)))
			continue;
		*slot = (struct watchlist_slot){0};
		watchlist->changed = true;
	}
}

bool watchlist_take_changes(struct watchlist *watchlist, GArray **pids)
{
	if (!watchlist->changed)
		return false;
	watchlist->changed = false;
	*pids = NULL;
	for (size_t i = 0; i < WATCHLIST_SIZE; i++) {
		if (!watchlist->all[i].pid)
			continue;
		*pids = *pids ?: g_array_new(false, false, sizeof(uint32_t));
		g_array_append_val(*pids, watchlist->all[i].pid);
	}
	return true;
}
