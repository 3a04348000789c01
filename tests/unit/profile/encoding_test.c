#include "daemon/profile/encoding.h"
#include "daemon/profile/filter.h"
#include "tests/unit/profile/fixture/fixture.h"

#include <criterion/criterion.h>
#include <string.h>

Test(encoding, a_profile_gives_the_same_report_after_crossing_the_socket)
{
	g_autoptr(profile_t) profile = fixture_random(1);
	struct profile_info info = {1000 * MS, 9000 * MS, false,
				    true,      64,	  {9, 8, 7, 6, {1, 0, 2}, 99, 18.5}};
	struct profile_frame frame = {0, true, "a.c", 12, UINT64_C(0xffffffffff600000), 4, "ret"};
	uint32_t stack = profile_intern_stack(profile, 1, profile_intern_frame(profile, &frame));

	profile_add_entry(profile,
			  &(struct profile_entry){0, stack, STATE_RUNNING, "title", 1, MS});
	fixture_add_now(profile, 4, STATE_WAITING, 900, "f",
			fixture_wait(profile, LOCK_MUTEX, "m", 300, WAIT_STUCK | WAIT_AT_LEAST));
	profile_set_info(profile, &info);

	json_auto_t *sent = profile_to_json(profile);
	g_autofree char *text = json_dumps(sent, JSON_COMPACT);
	json_auto_t *received = json_loads(text, 0, NULL);
	g_autoptr(profile_t) decoded = profile_from_json(received, NULL);
	json_auto_t *before = fixture_report(profile, false, "group-by=title");
	json_auto_t *after = fixture_report(decoded, false, "group-by=title");

	cr_assert_str_eq(string_at(after, "findings/0/kind"), "deadlock");
	cr_assert(json_equal(before, after));
}

Test(encoding, a_filter_keeps_the_locks_holders_and_presences_of_what_it_picks)
{
	g_autoptr(profile_t) profile = fixture_random(3);

	fixture_add_now(profile, 0, STATE_BLOCKED, 1, "a", (struct profile_wait){0});
	fixture_add_now(profile, 4, STATE_WAITING, 900, "b",
			fixture_wait(profile, LOCK_MUTEX, "odd", 101, WAIT_STUCK));

	g_autoptr(profile_t) filtered =
		profile_filter(profile, &(struct selection){.tid = 300}, NULL);
	json_auto_t *report = fixture_report(filtered, false, "");
	uint32_t n_presences;

	profile_presences(filtered, &n_presences);
	cr_assert_eq(n_presences, 1);
	cr_assert_str_eq(string_at(report, "processes/0/threads/0/stuck_now/lock/name"), "odd");
	cr_assert_eq(integer_at(report, "processes/0/threads/0/locks/0/holders/0/tid"), 101);
}

Test(encoding, only_columns_that_an_earlier_daemon_lacks_may_be_missing)
{
	g_autoptr(profile_t) profile = fixture_random(1);
	json_auto_t *sent = profile_to_json(profile);
	json_t *processes = json_object_get(sent, "processes");

	cr_assert_eq(json_object_del(processes, "ended_unix_ns"), 0);
	cr_assert_eq(json_object_del(processes, "children_at_least"), 0);

	g_autoptr(profile_t) decoded = profile_from_json(sent, NULL);

	cr_assert_not_null(decoded);
	json_object_del(processes, "exited");
	cr_assert_null(profile_from_json(sent, NULL));
}

Test(encoding, every_index_is_checked)
{
	static const char *const columns[] = {
		"modules/name",	   "functions/module", "functions/kind",  "frames/function",
		"stacks/caller",   "stacks/frame",     "threads/process", "entries/thread",
		"entries/stack",   "entries/state",    "entries/lock",	  "locks/kind",
		"holdings/lock",   "holdings/stack",   "holdings/state",  "presences/thread",
		"presences/stack", "presences/state",  "presences/lock",
	};
	static const json_int_t values[] = {-1, 1000000, INT64_C(1) << 32};
	g_autoptr(profile_t) profile = fixture_random(2);

	fixture_add_now(profile, 0, STATE_BLOCKED, 1, "a", (struct profile_wait){0});
	fixture_add_now(profile, 1, STATE_BLOCKED, 1, "b", (struct profile_wait){0});
	for (size_t i = 0; i < G_N_ELEMENTS(columns) * G_N_ELEMENTS(values); i++) {
		const char *column = columns[i / G_N_ELEMENTS(values)];
		g_autofree char *name = g_strdelimit(g_strdup(column), "/", '.');
		json_auto_t *json = profile_to_json(profile);
		g_autoptr(GError) error = NULL;

		json_array_set_new(at(json, column), 1,
				   json_integer(values[i % G_N_ELEMENTS(values)]));
		cr_assert_null(profile_from_json(json, &error), "%s", column);
		cr_assert(strstr(error->message, name), "%s", error->message);
	}
}

Test(encoding, cycles_repeats_and_short_columns_are_refused)
{
	g_autoptr(profile_t) profile = profile_new();

	fixture_stack(profile, "a > b");

	json_auto_t *cycle = profile_to_json(profile);
	json_auto_t *repeat = profile_to_json(profile);
	json_auto_t *ragged = profile_to_json(profile);

	json_array_set_new(at(cycle, "stacks/caller"), 0, json_integer(1));
	json_array_set(at(repeat, "functions/name"), 1, at(repeat, "functions/name/0"));
	json_array_remove(at(ragged, "frames/line"), 0);
	cr_assert_null(profile_from_json(cycle, NULL));
	cr_assert_null(profile_from_json(repeat, NULL));
	cr_assert_null(profile_from_json(ragged, NULL));
	cr_assert_null(profile_from_json(NULL, NULL));
}

Test(encoding, a_selection_keeps_its_fields)
{
	struct selection sent = {
		.pid = 7, .children = true, .unit = "redis", .states = 9, .last_ns = 5};
	struct selection received;
	json_auto_t *json = selection_to_json(&sent);
	g_autofree char *text = json_dumps(json, JSON_COMPACT);

	cr_assert_str_eq(text, "{\"pid\":7,\"children\":true,\"unit\":\"redis\",\"last_ns\":5,"
			       "\"states\":[\"running\",\"blocked\"]}");
	cr_assert(selection_from_json(json, &received, NULL));
	cr_assert(received.pid == 7 && received.children && received.states == 9 && !received.comm);
	cr_assert_str_eq(received.unit, "redis");
	selection_clear(&received);
}

Test(encoding, a_bad_selection_names_its_fault)
{
	static const char *const cases[][2] = {
		{"{\"pid\": \"7\"}", "selection.pid"},
		{"{\"tid\": 4294967296}", "selection.tid"},
		{"{\"comm\": \"a\", \"last_ns\": -1}", "selection.last_ns"},
		{"{\"pids\": 7}", "'pids'"},
		{"{\"states\": \"running\"}", "selection.states"},
		{"{\"states\": [\"asleep\"]}", "'asleep'"},
		{"[]", "must be an object"},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		json_auto_t *json = json_loads(cases[i][0], 0, NULL);
		g_autoptr(GError) error = NULL;
		struct selection selection;

		cr_assert_not(selection_from_json(json, &selection, &error), "%s", cases[i][0]);
		cr_assert(strstr(error->message, cases[i][1]), "%s", error->message);
	}
}
