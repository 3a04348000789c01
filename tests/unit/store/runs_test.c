/* Copying the store, a run of windows at a time. */
#include "tests/unit/store/rig.h"

#include <criterion/criterion.h>

static void rig_run_busy(struct rig *rig, int n_windows)
{
	for (int i = 0; i < n_windows; i++)
		rig_append(rig, window_simple(10000, "main"), 10 * SECOND);
}

static struct store_run rig_read_run(const struct rig *rig, struct store_cursor after, bool partial)
{
	g_autoptr(store_reader_t) reader = store_reader_open(rig->directory, NULL);
	struct store_run run;

	cr_assert(store_reader_read_run(reader, &(struct store_run_request){after, partial}, &run,
					NULL));
	return run;
}

/* Moves @cursor to the next run, and gives its seconds: 0 if there is none. */
static int64_t rig_take(const struct rig *rig, struct store_cursor *cursor, bool partial)
{
	g_auto(store_run_t) run = rig_read_run(rig, *cursor, partial);
	int64_t length_ns = run.place.end_ns - run.place.begin_ns;

	if (!length_ns)
		return 0;
	cr_assert_eq((int64_t)ms_in(run.profile, NULL) * (SECOND / 1000), length_ns);
	*cursor = run.place;
	return length_ns / SECOND;
}

Test(runs, a_minute_comes_when_it_is_over_and_replaces_its_beginning)
{
	g_autoptr(rig_t) rig = rig_new();
	struct store_cursor cursor = {0};

	rig_open(rig);
	cr_assert_eq(rig_take(rig, &cursor, true), 0);
	rig_run_busy(rig, 8);
	cr_assert_eq(rig_take(rig, &cursor, false), 60);
	cr_assert_eq(rig_take(rig, &cursor, false), 0);
	cr_assert_eq(rig_take(rig, &cursor, true), 20);
	cr_assert_eq(rig_take(rig, &cursor, true), 0);
	rig_run_busy(rig, 4);
	cr_assert_eq(rig_take(rig, &cursor, false), 60);
	cr_assert_eq(rig_take(rig, &cursor, true), 0);
}

Test(runs, a_folded_window_contains_what_was_taken_of_it)
{
	g_autoptr(rig_t) rig = rig_new();
	struct store_cursor cursor = {0};

	rig_open(rig);
	rig_run_busy(rig, 66);
	cr_assert_eq(rig_take(rig, &cursor, false), 60);

	int64_t first_ns = cursor.begin_ns;

	cr_assert_eq(rig_take(rig, &cursor, false), 60);
	rig_pass(rig, 2 * DAY);
	store_close(g_steal_pointer(&rig->store));
	rig_open(rig);
	while (rig_sql(rig, "SELECT count(*) FROM windows WHERE tier < 2"))
		cr_assert(store_maintain(rig->store, rig->options.monotonic_ns, NULL));

	int64_t seconds = rig_take(rig, &cursor, false), more;

	cr_assert_gt(seconds, 120);
	cr_assert_eq(cursor.begin_ns, first_ns);
	while ((more = rig_take(rig, &cursor, false)))
		seconds += more;
	cr_assert_eq(seconds, 660);
}

Test(runs, a_minute_that_has_lost_its_beginning_goes_on_from_the_cursor)
{
	g_autoptr(rig_t) rig = rig_new();
	struct store_cursor cursor = {0};

	rig_open(rig);
	rig_run_busy(rig, 3);
	cr_assert_eq(rig_take(rig, &cursor, true), 30);
	store_set_limits(rig->store, 45 * SECOND, STORE_DEFAULT_BYTES);
	rig_run_busy(rig, 3);
	cr_assert_eq(rig_take(rig, &cursor, false), 30);
}

Test(runs, steps_of_the_clock_and_boots_end_a_run_and_hide_none)
{
	g_autoptr(rig_t) rig = rig_new();
	struct store_cursor cursor = {0};

	rig_open(rig);
	rig_run_busy(rig, 3);
	rig->options.unix_ns -= 20 * SECOND;
	rig_run_busy(rig, 2);
	rig_reboot(rig, "next", -DAY);
	rig_open(rig);
	rig_run_busy(rig, 1);
	rig_open(rig);
	rig_run_busy(rig, 1);
	cr_assert_eq(rig_take(rig, &cursor, false), 30);
	cr_assert_eq(rig_take(rig, &cursor, false), 20);
	cr_assert_eq(rig_take(rig, &cursor, true), 20);

	g_auto(store_run_t) run = rig_read_run(rig, cursor, true);
	const struct store_source *sources = (const void *)run.sources->data;

	cr_assert_eq(run.sources->len, 2);
	cr_assert_neq(sources[0].id, sources[1].id);
	cr_assert_eq(sources[1].begin_ns, cursor.begin_ns);
}

Test(runs, damage_holds_up_nothing)
{
	g_autoptr(rig_t) rig = rig_new();

	rig_open(rig);
	rig_run_busy(rig, 12);
	rig_sql(rig, "UPDATE parts SET data = x'00' WHERE rowid <= 7");

	g_auto(store_run_t) first = rig_read_run(rig, (struct store_cursor){0}, false);
	g_auto(store_run_t) second = rig_read_run(rig, first.place, false);

	cr_assert_null(first.profile);
	cr_assert_eq(ms_in(second.profile, NULL), 50000);
	cr_assert_eq(profile_covered_ns(second.profile), 50 * SECOND);
}
