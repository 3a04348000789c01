#include "tests/unit/profile/fixture/fixture.h"

#include <criterion/criterion.h>

#define N_SEEDS 25
#define THREAD "processes/0/threads/0/"

/* Each row as "depth name self/total", in samples. */
static void expect_rows(const json_t *rows, const char *expected)
{
	g_autoptr(GString) text = g_string_new(NULL);
	const json_t *row;
	size_t i;

	json_array_foreach(rows, i, row) {
		g_string_append(text, i ? ", " : "");
		if (at(row, "depth"))
			g_string_append_printf(text, "%lld ", integer_at(row, "depth"));
		g_string_append_printf(text, "%s %lld/%lld", string_at(row, "name"),
				       integer_at(row, "self_samples"),
				       integer_at(row, "total_samples"));
	}
	cr_expect_str_eq(text->str, expected);
}

static struct profile *recursive_profile(void)
{
	struct profile *profile = profile_new();
	uint32_t thread = fixture_process(profile, 1, "app");

	fixture_add(profile, thread, STATE_RUNNING, 50, "main > a > b > a");
	fixture_add(profile, thread, STATE_RUNNING, 20, "main > a@4");
	fixture_add(profile, thread, STATE_RUNNING, 10, "main > a@8");
	fixture_add(profile, thread, STATE_BLOCKED, 19, "main > b > kernel`schedule");
	fixture_add(profile, thread, STATE_RUNNING, 1, "main > kernel`page_fault");
	return profile;
}

Test(trees, keep_recursion_where_flat_counts_it_once)
{
	g_autoptr(profile_t) profile = recursive_profile();
	json_auto_t *report = fixture_report(profile, false, "section=all");

	expect_rows(at(report, THREAD "top-down"), "0 main 0/100, 1 a 30/80, 2 b 0/50, 3 a 50/50, "
						   "1 b 19/19, 1 page_fault 1/1");
	expect_rows(at(report, THREAD "bottom-up"),
		    "0 a 0/80, 1 b 0/50, 2 a 0/50, 3 main 50/50, 1 main 30/30, "
		    "0 b 0/19, 1 main 19/19, 0 page_fault 0/1, 1 main 1/1");
	expect_rows(at(report, THREAD "flat"), "a 80/80, b 19/69, page_fault 1/1, main 0/100");
}

Test(trees, a_cutoff_counts_the_branches_that_it_leaves_out)
{
	g_autoptr(profile_t) profile = recursive_profile();
	json_auto_t *report = fixture_report(profile, true, "section=all cutoff=19,100,1");

	expect_rows(at(report, THREAD "top-down"), "0 main 0/100, 1 a 30/80, 2 b 0/50, 3 a 50/50");
	cr_expect_eq(integer_at(report, THREAD "omitted_rows/top-down"), 2);
	expect_rows(at(report, THREAD "flat"), "a 80/80, b 19/69, main 0/100");
	cr_expect_eq(integer_at(report, THREAD "omitted_rows/flat"), 1);
}

Test(trees, are_not_in_the_default_report)
{
	g_autoptr(profile_t) profile = recursive_profile();
	json_auto_t *report = fixture_report(profile, false, "cutoff=1");

	cr_expect_not_null(at(report, THREAD "graph"));
	cr_expect_null(at(report, THREAD "top-down"));
	cr_expect_null(at(report, THREAD "top"));
	cr_expect_null(at(report, "cutoffs/flat"));
}

Test(trees, one_sample_is_exclusive_to_its_leaf)
{
	g_autoptr(profile_t) profile = profile_new();

	fixture_add(profile, fixture_process(profile, 1, "app"), STATE_RUNNING, 1, "a > b > c");

	json_auto_t *report = fixture_report(profile, false, "section=top");

	expect_rows(at(report, THREAD "top"), "c 1/1, a 0/1, b 0/1, c 1/1");
	cr_expect_str_eq(string_at(report, THREAD "top/0/kind"), "exclusive");
	cr_expect_str_eq(string_at(report, THREAD "top/1/kind"), "inclusive");
}

Test(trees, a_stack_deeper_than_json_nests_can_be_read_back)
{
	g_autoptr(profile_t) profile = profile_new();
	g_autoptr(GString) stack = g_string_new("main");

	for (int i = 0; i < 3000; i++)
		g_string_append_printf(stack, " > f%d", i % 20);
	fixture_add(profile, fixture_process(profile, 1, "app"), STATE_RUNNING, 1, stack->str);

	json_auto_t *report = fixture_report(profile, false, "section=top-down,bottom-up,top");
	g_autofree char *text = json_dumps(report, 0);
	json_auto_t *parsed = json_loads(text, 0, NULL);

	cr_expect_eq(integer_at(parsed, THREAD "top-down/3000/depth"), 3000);
	cr_expect_str_eq(string_at(parsed, THREAD "bottom-up/3000/name"), "main");
	cr_expect_eq(json_array_size(at(parsed, THREAD "top")), 1 + 10);
}

static void check_sums(const json_t *rows, json_int_t whole)
{
	for (size_t i = 0; i < json_array_size(rows); i++) {
		const json_t *row = json_array_get(rows, i);
		json_int_t depth = integer_at(row, "depth"), sum = integer_at(row, "self_ns");

		for (size_t j = i + 1; j < json_array_size(rows) &&
				       integer_at(json_array_get(rows, j), "depth") > depth;
		     j++)
			sum += integer_at(json_array_get(rows, j), "self_ns");
		cr_assert_eq(sum, integer_at(row, "total_ns"));
		whole -= integer_at(row, "self_ns");
	}
	cr_assert_eq(whole, 0);
}

Test(trees, a_total_is_the_self_time_at_and_below_it)
{
	for (uint32_t seed = 0; seed < N_SEEDS; seed++) {
		g_autoptr(profile_t) profile = fixture_random(seed);
		json_auto_t *report = fixture_report(profile, false, "section=all group-by=all");
		json_int_t whole = integer_at(report, "totals/running_ns") +
				   integer_at(report, "totals/runnable_ns") +
				   integer_at(report, "totals/blocked_ns");

		check_sums(at(report, THREAD "top-down"), whole);
		check_sums(at(report, THREAD "bottom-up"), whole);
	}
}

Test(trees, a_huge_tree_is_cut_and_keeps_its_first_level)
{
	g_autoptr(profile_t) profile = profile_new();
	uint32_t thread = fixture_process(profile, 1, "app");
	uint32_t stack = fixture_stack(profile, "recurse");
	uint32_t frame = profile_stacks(profile, NULL)[stack].frame;

	for (int i = 0; i < 100100; i++)
		stack = profile_intern_stack(profile, stack, frame);
	profile_add_entry(profile, &(struct profile_entry){thread, stack, STATE_RUNNING,
							   .samples = 9, .ns = 9000000000});
	fixture_add(profile, thread, STATE_RUNNING, 1, "other");

	json_auto_t *report = fixture_report(profile, false, "section=bottom-up");

	cr_expect_eq(json_array_size(at(report, THREAD "bottom-up")), 100001);
	cr_expect_str_eq(string_at(report, THREAD "bottom-up/100000/name"), "other");
	cr_expect_eq(integer_at(report, THREAD "omitted_rows/bottom-up"), 1);
}
