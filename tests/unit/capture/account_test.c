#include "daemon/capture/clock.h"
#include "daemon/capture/timeline/account.h"

#include <criterion/criterion.h>
#include <glib.h>

#define TICK_NS (4 * NS_PER_MS)

struct sum {
	struct span total;
	struct span last;
};

static void sum_add(void *data, const struct span *span)
{
	struct sum *sum = data;
	uint64_t length_ns = span->running_ns + span->runnable_ns + span->blocked_ns;

	cr_assert_eq(span->until_ns - length_ns, sum->total.until_ns, "spans must abut");
	sum->total.until_ns = span->until_ns;
	sum->total.running_ns += span->running_ns;
	sum->total.runnable_ns += span->runnable_ns;
	sum->total.blocked_ns += span->blocked_ns;
	sum->total.sweeps += span->sweeps;
	sum->last = *span;
}

static struct thread_status first_status(enum sched_state state)
{
	return (struct thread_status){.header = {NS_PER_S, RECORD_SWEPT},
				      .running_ns = 77 * NS_PER_S,
				      .runnable_ns = 5 * NS_PER_S,
				      .state = state};
}

Test(account, a_thread_that_never_sleeps_is_never_blocked)
{
	struct thread_status status = first_status(SCHED_STATE_RUNNING);
	struct sum sum = {.total.until_ns = status.header.time_ns};
	struct span_sink sink = {sum_add, &sum};
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	uint64_t true_running_ns = status.running_ns;
	struct account account;

	account_begin(&account, &status);
	for (int i = 0; i < 1000; i++) {
		status.header.time_ns += 50 * NS_PER_MS;
		true_running_ns += 50 * NS_PER_MS;
		status.running_ns = true_running_ns - g_rand_int_range(random, 0, TICK_NS);
		account_advance(&account, &status, &sink);
	}
	account_flush(&account, &sink);
	cr_assert_eq(sum.total.blocked_ns, 0);
	cr_assert_leq(sum.total.runnable_ns, TICK_NS);
	cr_assert_geq(sum.total.running_ns, 50 * NS_PER_S - TICK_NS);
}

Test(account, starvation_shows_before_the_kernel_books_it_and_only_once)
{
	struct thread_status status = first_status(SCHED_STATE_RUNNABLE);
	struct sum sum = {.total.until_ns = status.header.time_ns};
	struct span_sink sink = {sum_add, &sum};
	struct account account;

	account_begin(&account, &status);
	status.header.time_ns += 3 * NS_PER_S;
	account_advance(&account, &status, &sink);
	cr_assert_eq(sum.total.runnable_ns, 3 * NS_PER_S);

	status.header.time_ns += 5 * NS_PER_S;
	status.runnable_ns += 3 * NS_PER_S;
	status.running_ns += NS_PER_S;
	status.sleeps++;
	status.state = SCHED_STATE_BLOCKED;
	account_advance(&account, &status, &sink);
	cr_assert_eq(sum.total.runnable_ns, 3 * NS_PER_S);
	cr_assert_eq(sum.total.running_ns, NS_PER_S);
	cr_assert_eq(sum.total.blocked_ns, 4 * NS_PER_S);
}

Test(account, work_after_a_long_sleep_is_not_spread_over_it)
{
	struct thread_status status = first_status(SCHED_STATE_BLOCKED);
	struct sum sum = {.total.until_ns = status.header.time_ns};
	struct span_sink sink = {sum_add, &sum};
	struct account account;

	account_begin(&account, &status);
	status.still_until_ns = status.header.time_ns + 600 * NS_PER_S;
	status.header.time_ns = status.still_until_ns + 50 * NS_PER_MS;
	status.running_ns += 30 * NS_PER_MS;
	status.sweeps = 11400;
	status.state = SCHED_STATE_RUNNING;
	account_advance(&account, &status, &sink);
	account_flush(&account, &sink);
	cr_assert_eq(sum.last.running_ns, 30 * NS_PER_MS);
	cr_assert_eq(sum.last.blocked_ns, 20 * NS_PER_MS);
	cr_assert_eq(sum.total.blocked_ns, 600 * NS_PER_S + 20 * NS_PER_MS);
	cr_assert_eq(sum.total.sweeps, 11400);
}

Test(account, the_last_reading_makes_a_short_life_exact)
{
	struct thread_status status = first_status(SCHED_STATE_RUNNABLE);
	struct sum sum = {.total.until_ns = status.header.time_ns};
	struct span_sink sink = {sum_add, &sum};
	struct account account;

	account_begin(&account, &status);
	status.header = (struct record_header){status.header.time_ns + 12 * NS_PER_MS, RECORD_EXIT};
	status.running_ns += 9 * NS_PER_MS;
	status.state = SCHED_STATE_RUNNING;
	account_advance(&account, &status, &sink);
	status.header.time_ns += 40 * NS_PER_MS;
	status.running_ns += 4 * NS_PER_MS;
	account_settle(&account, &status);
	account_flush(&account, &sink);
	cr_assert_eq(sum.total.running_ns, 13 * NS_PER_MS);
	cr_assert_eq(sum.total.runnable_ns + sum.total.blocked_ns, 0);
}
