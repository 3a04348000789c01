#include "daemon/capture/clock.h"
#include "daemon/capture/governor/cpu_policy.h"
#include "daemon/capture/governor/memory_policy.h"

#include <criterion/criterion.h>

#define REVIEW_S 15
#define BUDGET_CORES 0.02

/* A host whose costs follow the rates. Those are in budgets, at the full rates. */
struct host {
	double samples, sweeps, fixed;
	struct cpu_policy policy;
	double spent, elapsed;
};

static unsigned int host_hz(const struct host *host)
{
	return cpu_policy_halve_hz(99, host->policy.sample_halvings);
}

static double host_sweep_hz(const struct host *host)
{
	double hz = 19.0 / (1 << host->policy.sweep_halvings);

	return hz > 1 ? hz : 1;
}

static void host_run(struct host *host, unsigned int seconds)
{
	double budget_ns = BUDGET_CORES * REVIEW_S * NS_PER_S;

	for (unsigned int i = 0; i < seconds / REVIEW_S; i++) {
		struct cpu_review review = {
			.costs = {budget_ns * host->samples * host_hz(host) / 99,
				  budget_ns * host->sweeps * host_sweep_hz(host) / 19,
				  budget_ns * host->fixed},
			.elapsed_ns = REVIEW_S * NS_PER_S,
			.budget_cores = BUDGET_CORES,
			.window_ns = BUDGETS_DEFAULT_WINDOW_NS,
			.configured_hz = 99,
			.sweep_hz = host_sweep_hz(host),
		};

		cpu_policy_review(&host->policy, &review);
		host->spent += costs_total_ns(&review.costs) / budget_ns;
		host->elapsed++;
	}
}

Test(governor, within_the_budget_nothing_changes)
{
	struct host host = {0.5, 0.3, 0.19};

	host_run(&host, 86400);
	cr_assert_eq(host.policy.reductions, 0);
}

Test(governor, one_burst_of_any_size_costs_no_rate)
{
	struct host host = {1000};

	host_run(&host, REVIEW_S);
	host.samples = 0.9;
	host_run(&host, 3600);
	cr_assert_eq(host.policy.reductions, 0);
}

Test(governor, twice_the_budget_is_borne_for_one_window)
{
	struct host host = {2};

	host_run(&host, 285);
	cr_assert_not(cpu_policy_is_limiting(&host.policy));
	host_run(&host, 30);
	cr_assert_eq(host_hz(&host), 49);
}

Test(governor, the_rate_that_costs_is_the_one_that_falls)
{
	struct host sampling = {1.5, 0.1}, sweeping = {0.1, 1.5};

	host_run(&sampling, 900);
	host_run(&sweeping, 900);
	cr_assert(sampling.policy.sample_halvings == 1 && sampling.policy.sweep_halvings == 0);
	cr_assert(sweeping.policy.sample_halvings == 0 && sweeping.policy.sweep_halvings == 1);
}

Test(governor, rates_stop_at_their_floors_and_return_soon_after_the_load)
{
	struct host host = {100, 100};

	host_run(&host, 600);
	cr_assert(host_hz(&host) == 13 && host_sweep_hz(&host) == 1 && host.policy.at_floor);
	host.samples = host.sweeps = 0.2;
	host_run(&host, REVIEW_S);
	cr_assert_eq(host_hz(&host), 13);
	host_run(&host, REVIEW_S);
	cr_assert_not(cpu_policy_is_limiting(&host.policy));
}

Test(governor, no_rate_is_given_up_for_a_cost_that_it_does_not_cause)
{
	struct host host = {0.1, 0.1, 3};

	host_run(&host, 3600);
	cr_assert(host.policy.at_floor && host.policy.reductions == 0);
}

Test(governor, a_steady_overload_averages_the_budget_with_few_changes)
{
	struct host host = {1, 0, 0.3};

	host_run(&host, 86400);
	cr_assert_float_eq(host.spent / host.elapsed, 1, 0.02);
	cr_assert_leq(host.policy.reductions, 48);
}

Test(governor, a_rate_that_only_just_fits_returns_once_the_bucket_is_full)
{
	struct host host = {1.5};

	host_run(&host, 660);
	host.samples = 0.95;
	host_run(&host, 300);
	cr_assert_eq(host_hz(&host), 49);
	host_run(&host, 300);
	cr_assert_eq(host_hz(&host), 99);
}

Test(governor, a_low_rate_is_its_own_floor)
{
	cr_assert_eq(cpu_policy_halve_hz(19, 5), 19);
	cr_assert_eq(cpu_policy_halve_hz(1, 5), 1);
}

Test(governor, leases_and_queries_are_not_charged)
{
	struct meters none = {0};
	struct meters alone = {.sampler_ns = 100,
			       .capture_ns = 200,
			       .host_sweep_ns = 50,
			       .requested_sweep_ns = 10,
			       .answering_ns = 5,
			       .naming_ns = 3,
			       .history_ns = 4,
			       .samples = 100,
			       .base_samples = 100,
			       .observations = 100,
			       .sweep_requests = 1};
	/* Ten times the samples, sweeps and requests, each as dear as before. */
	struct meters busy = {.sampler_ns = 1000,
			      .capture_ns = 2000,
			      .host_sweep_ns = 50,
			      .leased_sweep_ns = 450,
			      .requested_sweep_ns = 100,
			      .answering_ns = 50,
			      .naming_ns = 30,
			      .history_ns = 4,
			      .samples = 1000,
			      .base_samples = 100,
			      .observations = 1000,
			      .sweep_requests = 10,
			      .client_queries = 9};
	struct costs without = costs_between(&none, &alone), with = costs_between(&none, &busy);

	cr_assert_float_eq(costs_total_ns(&without), 372, 1e-6);
	cr_assert_float_eq(with.samples_ns, without.samples_ns, 1e-6);
	cr_assert_float_eq(with.sweeps_ns, without.sweeps_ns, 1e-6);
	cr_assert_float_eq(with.fixed_ns, without.fixed_ns, 1e-6);
}

Test(governor, memory_is_shed_step_by_step_and_only_while_over)
{
	struct budgets budgets = {.memory_bytes = 1000, .window_ns = 300 * NS_PER_S};
	struct memory_policy policy = {0};

	cr_assert_eq(memory_policy_check(&policy, &budgets, 5000, 2 * NS_PER_S), SHED_FREED);
	cr_assert_eq(memory_policy_check(&policy, &budgets, 1000, 4 * NS_PER_S), SHED_NOTHING);
	cr_assert_not(memory_policy_is_limiting(&policy));
	cr_assert_eq(memory_policy_check(&policy, &budgets, 1001, 6 * NS_PER_S), SHED_FREED);
	cr_assert_eq(memory_policy_check(&policy, &budgets, 1001, 8 * NS_PER_S), SHED_CACHES);
	cr_assert_eq(memory_policy_check(&policy, &budgets, 1001, 10 * NS_PER_S), SHED_TIMELINE);
	cr_assert_eq(memory_policy_check(&policy, &budgets, 1001, 12 * NS_PER_S), SHED_TIMELINE);
	cr_assert_eq(memory_policy_excess_bytes(&budgets, 1001), 101);
	cr_assert_eq(memory_policy_check(&policy, &budgets, 900, 311 * NS_PER_S), SHED_NOTHING);
	cr_assert(memory_policy_is_limiting(&policy));
	memory_policy_check(&policy, &budgets, 900, 312 * NS_PER_S);
	cr_assert_not(memory_policy_is_limiting(&policy));

	budgets.memory_bytes = 0;
	cr_assert_eq(memory_policy_check(&policy, &budgets, 5000, 314 * NS_PER_S), SHED_NOTHING);
}
