#include "daemon/profile/filter.h"
#include "tests/unit/profile/fixture/fixture.h"

#include <criterion/criterion.h>

Test(profile, equal_stacks_and_entries_are_one)
{
	g_autoptr(profile_t) profile = profile_new();
	uint32_t thread = fixture_process(profile, 1, "app"), n_entries;

	cr_assert_eq(fixture_stack(profile, "main > f@1"), fixture_stack(profile, "main > f@1"));
	cr_assert_neq(fixture_stack(profile, "main > f@1"), fixture_stack(profile, "main > f@2"));
	fixture_add(profile, thread, STATE_RUNNING, 2, "main > f");
	fixture_add(profile, thread, STATE_RUNNING, 3, "main > f");
	fixture_add(profile, thread, STATE_BLOCKED, 7, "main > f");
	cr_assert_eq(profile_entries(profile, &n_entries)[0].ns, 5 * MS);
	cr_assert_eq(n_entries, 2);
}

Test(profile, a_name_cut_within_a_character_is_repaired)
{
	g_autoptr(profile_t) profile = profile_new();

	fixture_process(profile, 1, "caf\xc3");
	cr_assert_str_eq(profile_threads(profile, NULL)[0].name, "caf\xef\xbf\xbd");
}

Test(profile, quality_counts_the_leaf_that_reports_show)
{
	g_autoptr(profile_t) profile = profile_new();
	uint32_t thread = fixture_process(profile, 1, "app");
	const struct profile_quality *quality = &profile_get_info(profile)->quality;

	fixture_add(profile, thread, STATE_RUNNING, 1, "[truncated] > f > g");
	fixture_add(profile, thread, STATE_BLOCKED, 2, "main > app+0x10 > kernel`schedule");
	fixture_add(profile, thread, STATE_RUNNING, 4, "main > app+0x10 > kernel`copy");
	cr_assert_eq(quality->samples, 7);
	cr_assert_eq(quality->truncated, 1);
	cr_assert_eq(quality->unnamed, 2);
}

Test(selection, labels_match_as_people_type_them)
{
	static const struct profile_process process = {
		.comm = "systemd-journal",
		.unit = "redis.service",
		.cgroup = "/system.slice/redis.service",
		.container = "abcdef12",
	};
	static const struct {
		struct selection selection;
		bool matches;
	} cases[] = {
		{{.comm = "systemd-*"}, true},
		{{.comm = "systemd-journald"}, true},
		{{.comm = "systemd"}, false},
		{{.unit = "redis"}, true},
		{{.unit = "red*"}, true},
		{{.unit = "red"}, false},
		{{.cgroup = "/"}, true},
		{{.cgroup = "system.slice/"}, true},
		{{.cgroup = "/sys/fs/cgroup/system.slice"}, true},
		{{.cgroup = "/system"}, false},
		{{.container = "abc"}, true},
		{{.container = "bc"}, false},
		{{.unit = "redis", .comm = "nginx"}, false},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
		cr_expect_eq(selection_matches_labels(&cases[i].selection, &process),
			     cases[i].matches, "case %zu", i);
	cr_assert_not(selection_matches_labels(&(struct selection){.unit = "*"},
					       &(struct profile_process){.comm = "a"}));
}

Test(selection, a_state_includes_its_subset_but_not_the_reverse)
{
	struct selection selection = {0};

	cr_assert(selection_parse_states("running, waiting", &selection.states, NULL));
	cr_assert(selection_matches_state(&selection, STATE_SPINNING));
	cr_assert(selection_matches_state(&selection, STATE_WAITING));
	cr_assert_not(selection_matches_state(&selection, STATE_BLOCKED));
	cr_assert_not(selection_parse_states("running,asleep", &selection.states, NULL));
	cr_assert_not(selection_parse_states("", &selection.states, NULL));
}

Test(filter, keeps_only_what_is_selected)
{
	g_autoptr(profile_t) profile = profile_new();
	g_autoptr(GError) error = NULL;
	uint32_t count;

	fixture_add(profile, fixture_process(profile, 1, "one"), STATE_RUNNING, 1, "a");
	fixture_add(profile, fixture_process(profile, 2, "two"), STATE_RUNNING, 2, "b");

	uint32_t worker = fixture_thread(profile, 3, "worker");

	fixture_add(profile, worker, STATE_RUNNING, 4, "c");
	fixture_add(profile, worker, STATE_WAITING, 8, "d");

	struct selection selection = {.thread = "work*", .states = 1U << STATE_BLOCKED};
	g_autoptr(profile_t) kept = profile_filter(profile, &selection, NULL);

	cr_assert_eq(profile_processes(kept, &count)[0].pid, 2);
	cr_assert_eq(count, 1);
	cr_assert_eq(profile_entries(kept, NULL)[0].stack, fixture_stack(kept, "d"));
	cr_assert_eq(profile_get_info(kept)->quality.samples, 8);
	cr_assert_null(profile_filter(profile, &(struct selection){.pid = 9}, &error));
	cr_assert(g_error_matches(error, PROFILE_ERROR, PROFILE_ERROR_NO_MATCH));
}
