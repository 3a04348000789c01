#include "daemon/summary/diff/diff.h"
#include "tests/unit/profile/fixture/fixture.h"

#include <criterion/criterion.h>

#define START_NS INT64_C(1798000000000000000)

/* One process, with its main thread at index 0. A length of 0 is a profile without a period. */
static struct profile *begin(uint64_t length_ms)
{
	struct profile *profile = profile_new();

	fixture_process(profile, 100, "app");
	if (length_ms)
		profile_set_info(profile,
				 &(struct profile_info){START_NS, START_NS + length_ms * MS});
	return profile;
}

static json_t *compare(const struct profile *base, const struct profile *current)
{
	return diff_build(base, current, &(struct diff_options){DIFF_ALL_ROWS});
}

static void expect_row(const json_t *diff, const char *path, const char *name, double base,
		       double current, const char *verdict)
{
	const json_t *row = at(diff, path);

	cr_expect_str_eq(string_at(row, "name"), name, "%s is %s", path, string_at(row, "name"));
	cr_expect_float_eq(json_number_value(at(row, "base_percent")), base, 0.01, "%s", path);
	cr_expect_float_eq(json_number_value(at(row, "percent")), current, 0.01, "%s", path);
	cr_expect_str_eq(string_at(row, "verdict"), verdict, "%s", path);
}

Test(diff, unequal_periods_compare_as_rates_and_states_stay_apart)
{
	g_autoptr(profile_t) base = begin(10000);
	g_autoptr(profile_t) current = begin(1000);

	fixture_add(base, 0, STATE_RUNNING, 1000, "main > parse");
	fixture_add(base, 0, STATE_RUNNING, 2000, "main > steady");
	fixture_add(base, 0, STATE_BLOCKED, 7000, "main > parse");
	fixture_add(current, 0, STATE_SPINNING, 790, "main > parse");
	fixture_add(current, 0, STATE_RUNNING, 210, "main > steady");

	json_auto_t *diff = compare(base, current);

	cr_expect_str_eq(string_at(diff, "measure"), "rate");
	expect_row(diff, "states/0/functions/0", "parse", 10, 79, "grew");
	expect_row(diff, "states/0/functions/1", "steady", 20, 21, "noise");
	expect_row(diff, "states/0/inclusive/0", "main", 30, 100, "grew");
	expect_row(diff, "states/1/paths/0", "parse", 70, 0, "shrank");
	cr_expect_str_eq(string_at(diff, "states/1/paths/0/frames/1"), "main");
}

Test(diff, the_same_change_is_noise_in_few_samples_and_real_in_many)
{
	for (uint64_t scale = 1; scale <= 100; scale *= 100) {
		g_autoptr(profile_t) base = begin(100 * scale);
		g_autoptr(profile_t) current = begin(100 * scale);

		fixture_add(base, 0, STATE_RUNNING, 20 * scale, "f");
		fixture_add(current, 0, STATE_RUNNING, 30 * scale, "f");

		json_auto_t *diff = compare(base, current);

		expect_row(diff, "states/0/functions/0", "f", 20, 30,
			   scale == 1 ? "noise" : "grew");
	}
}

Test(diff, threads_that_never_move_do_not_drown_one_that_does)
{
	g_autoptr(profile_t) base = begin(1000);
	g_autoptr(profile_t) current = begin(1000);

	for (uint32_t i = 0; i < 5; i++) {
		struct profile_entry entry = {fixture_thread(base, 101 + i, "pool"),
					      fixture_stack(base, "idle"),
					      STATE_BLOCKED,
					      NULL,
					      57,
					      1000 * MS};

		profile_add_entry(base, &entry);
		entry.thread = fixture_thread(current, 101 + i, "pool");
		entry.stack = fixture_stack(current, i ? "idle" : "stuck");
		profile_add_entry(current, &entry);
	}
	profile_count_quality(base);
	profile_count_quality(current);

	json_auto_t *diff = compare(base, current);

	expect_row(diff, "states/0/functions/0", "idle", 500, 400, "shrank");
}

Test(diff, two_samplings_of_one_program_seldom_differ)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	g_autoptr(profile_t) base = begin(20000);
	g_autoptr(profile_t) current = begin(5000);
	const json_t *row;
	size_t n_real = 0, i;

	for (int sample = 0; sample < 25000; sample++) {
		char name[16];

		g_snprintf(name, sizeof(name), "f%d", g_rand_int_range(random, 0, 200));
		fixture_add(sample < 20000 ? base : current, 0, STATE_RUNNING, 1, name);
	}

	json_auto_t *diff = compare(base, current);

	cr_expect_eq(json_array_size(at(diff, "states/0/functions")), 200);
	json_array_foreach(at(diff, "states/0/functions"), i, row)
		n_real += !g_str_equal(string_at(row, "verdict"), "noise");
	cr_expect_leq(n_real, 3);
}

Test(diff, functions_match_by_name_and_recursion_counts_once)
{
	g_autoptr(profile_t) base = begin(1000);
	g_autoptr(profile_t) current = begin(1000);

	fixture_add(base, 0, STATE_RUNNING, 500, "v1`walk > v1`walk > v1`read@4");
	fixture_add(current, 0, STATE_RUNNING, 500, "v2`walk > v2`walk > v2`read@9");
	fixture_add(current, 0, STATE_RUNNING, 100, "kernel`read");

	json_auto_t *diff = compare(base, current);

	expect_row(diff, "states/0/functions/0", "read", 0, 10, "grew");
	expect_row(diff, "states/0/paths/1", "read", 50, 50, "noise");
	expect_row(diff, "states/0/inclusive/2", "walk", 50, 50, "noise");
	cr_expect_str_eq(string_at(diff, "states/0/functions/1/module"), "v2");
}

Test(diff, offsets_in_different_builds_are_not_told_apart)
{
	g_autoptr(profile_t) base = begin(1000);
	g_autoptr(profile_t) current = begin(1000);

	profile_intern_module(base, &(struct profile_module){"lib", .build_id = "aa"});
	profile_intern_module(current, &(struct profile_module){"lib", .build_id = "bb"});
	fixture_add(base, 0, STATE_RUNNING, 500, "lib+0x10");
	fixture_add(current, 0, STATE_RUNNING, 500, "lib+0x20");

	json_auto_t *diff = compare(base, current);

	expect_row(diff, "states/0/functions/0", "lib+0x?", 50, 50, "noise");
}

Test(diff, counts_compare_as_shares_of_each_state)
{
	g_autoptr(profile_t) base = begin(0);
	g_autoptr(profile_t) current = begin(10000);

	profile_set_info(base, &(struct profile_info){.counts_only = true});
	fixture_add(base, 0, STATE_RUNNING, 900, "a");
	fixture_add(base, 0, STATE_RUNNING, 100, "b");
	fixture_add(current, 0, STATE_RUNNING, 200, "a");
	fixture_add(current, 0, STATE_RUNNING, 200, "b");
	fixture_add(current, 0, STATE_BLOCKED, 9600, "a");

	json_auto_t *diff = compare(base, current);

	cr_expect_str_eq(string_at(diff, "measure"), "share");
	expect_row(diff, "states/0/functions/0", "a", 90, 50, "shrank");
	expect_row(diff, "states/0/functions/1", "b", 10, 50, "grew");
	cr_expect_eq(json_array_size(at(diff, "states/1/functions")), 0);
}

Test(diff, times_without_counts_are_not_judged)
{
	g_autoptr(profile_t) base = begin(1000);
	g_autoptr(profile_t) current = begin(1000);

	profile_add_entry(base,
			  &(struct profile_entry){0, fixture_stack(base, "f"), .ns = 100 * MS});
	fixture_add(current, 0, STATE_RUNNING, 900, "f");

	json_auto_t *diff = compare(base, current);

	expect_row(diff, "states/0/functions/0", "f", 10, 90, "unknown");
	cr_expect_null(at(diff, "states/0/functions/0/noise"));
}

Test(diff, rates_are_over_the_time_that_was_recorded_and_that_the_process_lived)
{
	g_autoptr(profile_t) dead = begin(10000);
	g_autoptr(profile_t) young = begin(10000);

	profile_set_process(dead, 0, &(struct profile_process){100, .comm = "app", .exited = true});
	fixture_add(dead, 0, STATE_RUNNING, 1000, "f");
	fixture_add(dead, 0, STATE_BLOCKED, 1000, "f");
	profile_set_process(young, 0, &(struct profile_process){100, START_NS + 4000 * MS, "app"});
	profile_add_gap(young, &(struct profile_gap){START_NS + 3000 * MS, START_NS + 6000 * MS});
	fixture_add(young, 0, STATE_RUNNING, 2000, "f");

	json_auto_t *diff = compare(dead, young);

	expect_row(diff, "states/0/functions/0", "f", 50, 50, "noise");
}
