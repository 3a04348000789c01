#include "daemon/capture/stalls/watchlist.h"

#include "daemon/capture/clock.h"

#include <criterion/criterion.h>

static bool is_not_three(G_GNUC_UNUSED void *unused, uint32_t pid)
{
	return pid != 3;
}

Test(watchlist, the_latest_few_processes_are_on_the_watchlist_for_a_while)
{
	struct watchlist watchlist = {0};
	g_autoptr(GArray) pids = NULL;
	uint32_t seen = 0;

	for (uint32_t pid = 1; pid <= WATCHLIST_SIZE + 1; pid++)
		watchlist_add(&watchlist, pid, pid * NS_PER_S);
	watchlist_review(&watchlist, 10 * NS_PER_S, is_not_three, NULL);
	cr_assert(watchlist_take_changes(&watchlist, &pids));
	for (size_t i = 0; i < pids->len; i++)
		seen |= 1U << g_array_index(pids, uint32_t, i);
	cr_assert_eq(seen, 1U << 2 | 1U << 4 | 1U << 5);
	g_clear_pointer(&pids, g_array_unref);

	watchlist_add(&watchlist, 4, 11 * NS_PER_S);
	cr_assert_not(watchlist_take_changes(&watchlist, &pids));
	watchlist_review(&watchlist, 400 * NS_PER_S, is_not_three, NULL);
	cr_assert(watchlist_take_changes(&watchlist, &pids));
	cr_assert_null(pids);
}
