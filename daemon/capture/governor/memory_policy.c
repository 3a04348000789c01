#include "daemon/capture/governor/memory_policy.h"

#include "daemon/capture/clock.h"

#include <glib.h>

enum shedding memory_policy_check(struct memory_policy *policy, const struct budgets *budgets,
				  uint64_t used_bytes, uint64_t now_ns)
{
	bool is_over = budgets->memory_bytes && used_bytes > budgets->memory_bytes;

	policy->step = is_over ? MIN(policy->step + 1, SHED_TIMELINE) : SHED_NOTHING;
	if (policy->step >= SHED_CACHES)
		policy->shed_ns = now_ns;
	else if (now_ns >= policy->shed_ns + budgets->window_ns)
		policy->shed_ns = 0;
	return policy->step;
}

uint64_t memory_policy_excess_bytes(const struct budgets *budgets, uint64_t used_bytes)
{
	return sub_or_zero(used_bytes, budgets->memory_bytes - budgets->memory_bytes / 10);
}
