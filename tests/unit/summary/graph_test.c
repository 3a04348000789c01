#include "tests/unit/profile/fixture/fixture.h"

#include <criterion/criterion.h>

#define N_SEEDS 25

static json_int_t sum_of(const json_t *rows, const char *key)
{
	json_int_t sum = 0;

	for (size_t i = 0; i < json_array_size(rows); i++)
		sum += integer_at(json_array_get(rows, i), key);
	return sum;
}

static json_int_t total_ns(const json_t *row)
{
	return integer_at(row, "running_ns") + integer_at(row, "runnable_ns") +
	       integer_at(row, "blocked_ns");
}

/* The inclusive time of @name, worked out from the paths instead. */
static json_int_t time_in_paths(const json_t *paths, const json_t *name)
{
	json_int_t sum = 0;

	for (size_t i = 0; i < json_array_size(paths); i++) {
		const json_t *frames = json_object_get(json_array_get(paths, i), "frames");
		bool found = false;

		for (size_t j = 0; j < json_array_size(frames); j++)
			found |= json_equal(json_array_get(frames, j), name);
		sum += found ? total_ns(json_array_get(paths, i)) : 0;
	}
	return sum;
}

static void check_graph(const json_t *thread, bool complete, uint32_t seed)
{
	const json_t *graph = at(thread, "graph"), *entry;
	json_int_t previous = total_ns(thread);
	size_t i;

	cr_assert_str_eq(string_at(graph, "0/name"), "*ROOT*");
	cr_assert_eq(integer_at(graph, "0/total_ns"), previous);
	json_array_foreach(graph, i, entry) {
		json_int_t total = integer_at(entry, "total_ns");
		bool holds = total <= previous && integer_at(entry, "index") == (json_int_t)i + 1 &&
			     integer_at(entry, "self_ns") + sum_of(at(entry, "callees"), "ns") ==
				     total &&
			     sum_of(at(entry, "callers"), "ns") == (i ? total : 0) &&
			     (!complete || !i ||
			      time_in_paths(at(thread, "paths"), at(entry, "name")) == total);

		cr_assert(holds, "seed %u: %s", seed, string_at(entry, "name"));
		previous = total;
	}
	if (complete)
		cr_assert_eq(sum_of(graph, "self_ns"), total_ns(thread), "seed %u", seed);
}

Test(graph, sums_hold_on_generated_profiles_with_recursion)
{
	for (uint32_t seed = 0; seed < N_SEEDS; seed++) {
		g_autoptr(profile_t) profile = fixture_random(seed);
		json_auto_t *whole = fixture_report(profile, false, "");
		json_auto_t *cut = fixture_report(profile, false, "group-by=all cutoff=15,100,2");

		check_graph(at(whole, "processes/0/threads/0"), true, seed);
		check_graph(at(whole, "processes/2/threads/1"), true, seed);
		check_graph(at(cut, "processes/0/threads/0"), false, seed);
	}
}

Test(graph, every_grouping_and_section_keeps_every_total)
{
	static const char *const settings[] = {"", "group-by=thread-name", "group-by=process",
					       "group-by=comm", "group-by=unit"};
	static const char *const keys[] = {"samples",	 "running_ns",	"runnable_ns",
					   "blocked_ns", "spinning_ns", "waiting_ns"};
	g_autoptr(profile_t) profile = fixture_random(7);

	for (size_t i = 0; i < G_N_ELEMENTS(settings); i++) {
		json_auto_t *report = fixture_report(profile, false, settings[i]);
		const json_t *process = at(report, "processes/0"),
			     *thread = at(process, "threads/0");

		for (const char *const *key = keys; key < keys + G_N_ELEMENTS(keys); key++) {
			cr_assert_gt(integer_at(thread, *key), 0);
			cr_assert_eq(sum_of(at(report, "processes"), *key),
				     integer_at(at(report, "totals"), *key));
			cr_assert_eq(sum_of(at(process, "threads"), *key),
				     integer_at(process, *key));
			cr_assert_eq(sum_of(at(thread, "modules"), *key), integer_at(thread, *key));
			cr_assert_eq(sum_of(at(thread, "functions"), *key),
				     integer_at(thread, *key));
			cr_assert_eq(sum_of(at(thread, "paths"), *key), integer_at(thread, *key));
		}
	}
}

Test(graph, recursion_takes_the_outermost_caller_and_the_innermost_callee)
{
	g_autoptr(profile_t) profile = profile_new();

	fixture_add(profile, fixture_process(profile, 1, "app"), STATE_RUNNING, 10,
		    "main > a > b > a > leaf");

	json_auto_t *report = fixture_report(profile, false, "");
	const json_t *entry = at(report, "processes/0/threads/0/graph/1");

	cr_assert_str_eq(string_at(entry, "name"), "a");
	cr_assert_eq(integer_at(entry, "total_ns"), 10 * MS);
	cr_assert_str_eq(string_at(entry, "callers/0/name"), "main");
	cr_assert_str_eq(string_at(entry, "callees/0/name"), "leaf");
}
