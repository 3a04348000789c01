#include "daemon/capture/governor/cpu_policy.h"

#include <glib.h>

#define FLOOR_HZ 10
#define FLOOR_SWEEP_HZ 1.01
/* One review is never enough to go by, in either direction. */
#define REVIEWS_TO_ACT 2
/* A rate that makes up less of the cost than this is not worth its loss. */
#define MIN_SHARE 0.1
/* A rate comes back early only if the cost would stay within this much of the budget. */
#define HEADROOM 0.8

unsigned int cpu_policy_halve_hz(unsigned int configured_hz, unsigned int halvings)
{
	unsigned int hz = configured_hz;

	/* Odd, to stay out of step with work at round rates. */
	for (; halvings > 0 && hz / 2 >= FLOOR_HZ; halvings--)
		hz = hz / 2 | 1;
	return hz;
}

static void policy_lower(struct cpu_policy *policy, const struct cpu_review *review)
{
	const struct costs *costs = &review->costs;
	double least_ns = MIN_SHARE * costs_total_ns(costs);
	bool samples = costs->samples_ns >= least_ns &&
		       cpu_policy_halve_hz(review->configured_hz, policy->sample_halvings + 1) <
			       cpu_policy_halve_hz(review->configured_hz, policy->sample_halvings);
	bool sweeps = costs->sweeps_ns >= least_ns && review->sweep_hz > FLOOR_SWEEP_HZ &&
		      policy->sweep_halvings < CPU_POLICY_MAX_SWEEP_HALVINGS;

	policy->at_floor = !samples && !sweeps;
	if (policy->at_floor)
		return;
	if (samples && (!sweeps || costs->samples_ns > costs->sweeps_ns))
		policy->sample_halvings++;
	else
		policy->sweep_halvings++;
	policy->reductions++;
}

/* Doubles the cheaper of the lowered rates, and its part of @costs, unless they pass @limit_ns. */
static bool policy_raise(struct cpu_policy *policy, struct costs *costs, double limit_ns)
{
	bool samples = policy->sample_halvings &&
		       (!policy->sweep_halvings || costs->samples_ns <= costs->sweeps_ns);
	unsigned int *halvings = samples ? &policy->sample_halvings : &policy->sweep_halvings;
	double *cost_ns = samples ? &costs->samples_ns : &costs->sweeps_ns;

	if (!*halvings || costs_total_ns(costs) + *cost_ns > limit_ns)
		return false;
	--*halvings;
	*cost_ns *= 2;
	return true;
}

static void policy_relax(struct cpu_policy *policy, struct costs costs, double allowed_ns)
{
	struct cpu_policy trial = *policy;
	struct costs trial_costs = costs;
	bool has_room = policy_raise(&trial, &trial_costs, HEADROOM * allowed_ns);

	policy->at_floor = false;
	policy->cheap_reviews = has_room ? policy->cheap_reviews + 1 : 0;
	if (policy->cheap_reviews >= REVIEWS_TO_ACT) {
		while (policy_raise(policy, &costs, HEADROOM * allowed_ns))
			continue;
	} else if (policy->drawn_ns == 0) {
		/* Doubling is the worst case, and only a trial shows the real one. */
		policy_raise(policy, &costs, G_MAXDOUBLE);
	}
}

void cpu_policy_review(struct cpu_policy *policy, const struct cpu_review *review)
{
	double allowed_ns = review->budget_cores * (double)review->elapsed_ns;
	double bucket_ns = review->budget_cores * (double)review->window_ns;
	double excess_ns = costs_total_ns(&review->costs) - allowed_ns;

	if (review->budget_cores == 0) {
		cpu_policy_forgive(policy);
		return;
	}
	policy->drawn_ns = CLAMP(policy->drawn_ns + excess_ns, 0, bucket_ns);
	if (excess_ns <= 0) {
		policy->dear_reviews = 0;
		policy_relax(policy, review->costs, allowed_ns);
		return;
	}
	policy->cheap_reviews = 0;
	if (++policy->dear_reviews >= REVIEWS_TO_ACT && policy->drawn_ns >= bucket_ns)
		policy_lower(policy, review);
}

void cpu_policy_forgive(struct cpu_policy *policy)
{
	*policy = (struct cpu_policy){.reductions = policy->reductions};
}

bool cpu_policy_is_limiting(const struct cpu_policy *policy)
{
	return policy->sample_halvings || policy->sweep_halvings || policy->at_floor;
}
