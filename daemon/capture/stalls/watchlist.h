/* The few processes that have stalled most lately. They are swept at the full rate. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define WATCHLIST_SIZE 4

struct watchlist {
	struct watchlist_slot {
		uint32_t pid; /* 0 in a free slot */
		uint64_t stalled_ns;
	} all[WATCHLIST_SIZE];
	bool changed;
};

void watchlist_add(struct watchlist *watchlist, uint32_t pid, uint64_t now_ns);

/* Drops those that have been well for a while, and those that @is_alive denies. */
void watchlist_review(struct watchlist *watchlist, uint64_t now_ns,
		      bool (*is_alive)(void *data, uint32_t pid), void *data);

/* If they have changed since the last call, sets @pids to a new array of them, or to NULL. */
bool watchlist_take_changes(struct watchlist *watchlist, GArray **pids);
