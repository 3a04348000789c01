/*
 * Decides what to give up for memory, the cheapest loss first. No I/O and no clock.
 *
 * Each check in a row that finds profd over its budget goes one step further, so the peak of a
 * single query costs nothing that cannot be had again.
 */
#pragma once

#include "daemon/capture/governor/budgets.h"

/* Each includes those before it. */
enum shedding {
	SHED_NOTHING,
	SHED_FREED, /* memory that the allocator holds unused */
	SHED_CACHES,
	SHED_TIMELINE,
};

/* All zeros is the start. */
struct memory_policy {
	enum shedding step;
	uint64_t shed_ns; /* when caches or more last went; 0 once that is a window ago */
};

enum shedding memory_policy_check(struct memory_policy *policy, const struct budgets *budgets,
				  uint64_t used_bytes, uint64_t now_ns);

/* How much to shed: enough to get somewhat below the budget, so as not to be back at once. */
uint64_t memory_policy_excess_bytes(const struct budgets *budgets, uint64_t used_bytes);

static inline bool memory_policy_is_limiting(const struct memory_policy *policy)
{
	return policy->shed_ns != 0;
}
