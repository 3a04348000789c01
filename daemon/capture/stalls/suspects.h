/* The few processes that have stalled most lately. They are swept at the full rate. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define MAX_SUSPECTS 4

struct suspects {
	struct suspect {
		uint32_t pid; /* 0 in a free slot */
		uint64_t stalled_ns;
	} all[MAX_SUSPECTS];
	bool changed;
};

void suspects_add(struct suspects *suspects, uint32_t pid, uint64_t now_ns);

/* Drops those that have been well for a while, and those that @is_alive denies. */
void suspects_review(struct suspects *suspects, uint64_t now_ns,
		     bool (*is_alive)(void *data, uint32_t pid), void *data);

/* If they have changed since the last call, sets @pids to a new array of them, or to NULL. */
bool suspects_take_changes(struct suspects *suspects, GArray **pids);
