#include "daemon/profile/binary.h"
#include "daemon/profile/encoding.h"
#include "daemon/profile/filter.h"
#include "daemon/profile/merge.h"
#include "daemon/profile/prune.h"
#include "tests/unit/profile/fixture/fixture.h"

#include <criterion/criterion.h>

static struct profile *profile_with(struct profile_stall stall, uint64_t shortest_ms)
{
	struct profile *profile = profile_new();
	uint32_t process =
		profile_add_process(profile, &(struct profile_process){10, 0, "app", .id = 1});

	stall.thread = profile_add_thread(
		profile, &(struct profile_thread){process, 10, "app",
						  .shortest_stall_ns = shortest_ms * MS, 2});
	stall.stack = fixture_stack(profile, "main > serve");
	stall.heaviest_stack = fixture_stack(profile, "main > serve > keys > match");
	stall.idle_stack = fixture_stack(profile, "main > poll");
	fixture_add(profile, stall.thread, STATE_RUNNING, 300, "main > serve > keys > match");
	fixture_add(profile, stall.thread, STATE_BLOCKED, 700, "main > poll");
	profile_add_stall(profile, &stall);
	return profile;
}

static struct profile_stall view(int64_t start_ms, uint64_t ms, bool ongoing)
{
	return (struct profile_stall){0,       start_ms * (int64_t)MS, ms * MS, 10 * MS, 0,
				      ongoing, STATE_RUNNING,	       ms * MS, 0,	 ms / 10};
}

static uint32_t count_stalls(const struct profile *profile)
{
	uint32_t count;

	profile_stalls(profile, &count);
	return count;
}

Test(stalls, both_encodings_keep_them)
{
	struct profile_stall stall = view(1000, 300, true);

	stall.child_pid = 77;
	stall.child_command = "sleep 1";

	g_autoptr(profile_t) profile = profile_with(stall, 50);
	g_autoptr(GBytes) bytes = profile_to_binary(profile);
	g_autoptr(profile_t) saved =
		profile_from_binary(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), NULL);
	json_auto_t *json = profile_to_json(saved);
	g_autoptr(profile_t) sent = profile_from_json(json, NULL);
	const struct profile_stall *got = profile_stalls(sent, NULL);

	cr_assert_eq(count_stalls(sent), 1);
	cr_assert(got->start_unix_ns == stall.start_unix_ns && got->duration_ns == 300 * MS);
	cr_assert(got->ongoing && got->child_pid == 77 && got->samples == 30);
	cr_assert_eq(got->heaviest_stack, profile_stalls(profile, NULL)->heaviest_stack);
	cr_assert_str_eq(got->child_command, "sleep 1");
	cr_assert_eq(profile_threads(sent, NULL)->shortest_stall_ns, 50 * MS);
	cr_assert_eq(profile_threads(sent, NULL)->stalls_dropped, 2);
}

Test(stalls, an_earlier_daemon_sends_none_and_bad_ones_are_refused)
{
	static const char *const columns[] = {"thread",	    "state",	    "stack",
					      "idle_stack", "holder_stack", "heaviest_stack",
					      "lock",	    "duration_ns",  "start_unix_ns"};
	g_autoptr(profile_t) profile = profile_with(view(1000, 300, false), 50);
	json_auto_t *json = profile_to_json(profile);

	for (size_t i = 0; i < G_N_ELEMENTS(columns); i++) {
		json_auto_t *bad = json_deep_copy(json);

		json_array_set_new(
			json_object_get(json_object_get(bad, "stalls"), columns[i]), 0,
			json_integer(g_str_has_suffix(columns[i], "_ns") ? INT64_MAX : 99));
		cr_assert_null(profile_from_json(bad, NULL), "%s", columns[i]);
	}
	json_object_del(json, "stalls");
	json_object_del(json_object_get(json, "threads"), "shortest_stall_ns");
	json_object_del(json_object_get(json, "threads"), "stalls_dropped");

	g_autoptr(profile_t) earlier = profile_from_json(json, NULL);

	cr_assert_eq(count_stalls(earlier), 0);
}

Test(stalls, two_views_of_one_become_one_in_either_order)
{
	const struct {
		struct profile_stall views[2];
		uint32_t count;
		struct profile_stall first;
	} cases[] = {
		{{view(1000, 100, true), view(1000, 300, false)}, 1, view(1000, 300, false)},
		{{view(1000, 305, true), view(1004, 290, false)}, 1, view(1004, 290, false)},
		{{view(1000, 5000, true), view(6000, 900, false)}, 1, view(1000, 5900, false)},
		{{view(1000, 300, false), view(1299, 300, false)}, 2, view(1000, 300, false)},
	};

	for (size_t i = 0; i < 2 * G_N_ELEMENTS(cases); i++) {
		g_autoptr(profile_t) sum = profile_with(cases[i / 2].views[i % 2], i % 2 ? 80 : 50);
		g_autoptr(profile_t) more =
			profile_with(cases[i / 2].views[!(i % 2)], i % 2 ? 0 : 80);
		g_autoptr(merger_t) merger = merger_new(sum, false);

		merger_add_profile(merger, more);

		const struct profile_stall *got = profile_stalls(sum, NULL);
		const struct profile_stall *wanted = &cases[i / 2].first;

		cr_assert_eq(count_stalls(sum), cases[i / 2].count, "case %zu", i);
		cr_assert_eq(got->start_unix_ns, wanted->start_unix_ns, "case %zu", i);
		cr_assert_eq(got->duration_ns, wanted->duration_ns, "case %zu", i);
		cr_assert(got->running_ns == wanted->running_ns && !got->ongoing, "case %zu", i);
		cr_assert_eq(profile_threads(sum, NULL)->shortest_stall_ns, 80 * MS);
		cr_assert_eq(profile_threads(sum, NULL)->stalls_dropped, 4);
	}
}

Test(stalls, states_focus_and_skip_apply_to_them)
{
	g_autoptr(profile_t) profile = profile_with(view(1000, 300, false), 50);
	g_autoptr(profile_t) running =
		profile_filter(profile, &(struct selection){.states = 1 << STATE_RUNNING}, NULL);
	g_autoptr(profile_t) blocked =
		profile_filter(profile, &(struct selection){.states = 1 << STATE_BLOCKED}, NULL);
	g_autoptr(profile_t) elsewhere = profile_prune(
		profile, &(struct selection){.focus = (char *[]){"poll", NULL}}, NULL);
	g_autoptr(profile_t) cut = profile_prune(
		profile,
		&(struct selection){.focus = (char *[]){"serve", NULL}, (char *[]){"keys", NULL}},
		NULL);

	cr_assert(count_stalls(running) == 1 && count_stalls(cut) == 1);
	cr_assert(count_stalls(blocked) == 0 && count_stalls(elsewhere) == 0);
	cr_assert_eq(profile_stalls(cut, NULL)->heaviest_stack,
		     fixture_stack(cut, "serve > match"));
	cr_assert_eq(profile_stalls(cut, NULL)->idle_stack, fixture_stack(cut, "main > poll"));
}
