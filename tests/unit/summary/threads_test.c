#include "tests/unit/profile/fixture/fixture.h"

#include <criterion/criterion.h>

#define IDLE_STACK \
	"libc.so.6`start_thread > pool > libc.so.6`pthread_cond_wait > libc.so.6`futex_wait"

static struct profile *pool_new(void)
{
	struct profile *profile = profile_new();

	fixture_add(profile, fixture_process(profile, 10, "app"), STATE_BLOCKED, 1000, "main");
	for (uint32_t tid = 11; tid <= 18; tid++) {
		g_autofree char *name = g_strdup_printf("pool-%u", tid);

		fixture_add(profile, fixture_thread(profile, tid, name), STATE_BLOCKED, 1000,
			    IDLE_STACK);
	}

	uint32_t busy = fixture_thread(profile, 19, "pool-19");

	fixture_add(profile, busy, STATE_BLOCKED, 400, IDLE_STACK);
	fixture_add(profile, busy, STATE_RUNNING, 100, "libc.so.6`start_thread > pool > work");
	return profile;
}

Test(threads, busy_ones_come_first_and_idle_ones_collapse)
{
	g_autoptr(profile_t) profile = pool_new();
	json_auto_t *report = fixture_report(profile, true, "");
	const json_t *rows = at(report, "processes/0/threads");

	cr_assert_eq(json_array_size(rows), 3);
	cr_assert_eq(integer_at(rows, "0/tid"), 19);
	cr_assert_str_eq(string_at(rows, "0/running_in/0/name"), "work");
	cr_assert_eq(integer_at(rows, "1/n_threads"), 8);
	cr_assert_eq(integer_at(rows, "1/blocked_ns"), 8000 * MS);
	cr_assert_str_eq(string_at(rows, "1/name"), "pool-1*");
	cr_assert_str_eq(string_at(rows, "1/blocked_in/0/name"), "pthread_cond_wait");
	cr_assert_str_eq(string_at(rows, "1/blocked_in/0/caller"), "pool");
}

Test(threads, none_collapse_in_json_or_when_all_are_asked_for)
{
	g_autoptr(profile_t) profile = pool_new();
	json_auto_t *json = fixture_report(profile, false, "");
	json_auto_t *all = fixture_report(profile, true, "threads=all");

	cr_assert_not_null(at(json, "processes/0/threads/9/graph"));
	cr_assert_not_null(at(all, "processes/0/threads/9/graph"));
}

Test(threads, those_past_the_limit_are_listed_or_summed)
{
	g_autoptr(profile_t) profile = profile_new();

	for (uint32_t pid = 1; pid <= 30; pid++)
		fixture_add(profile, fixture_process(profile, pid, pid % 4 ? "cc1" : "as"),
			    STATE_RUNNING, pid, "main");

	json_auto_t *text = fixture_report(profile, true, "");
	json_auto_t *brief = fixture_report(profile, true, "brief=");
	json_auto_t *json = fixture_report(profile, false, "threads=2");

	cr_assert_not_null(at(text, "processes/4/threads/0/functions"));
	cr_assert_null(at(text, "processes/5/threads/0/functions"));
	cr_assert_eq(json_array_size(at(text, "processes")), 10);
	cr_assert_eq(integer_at(text, "omitted/n_threads"), 20);
	cr_assert_eq(integer_at(text, "omitted/running_ns"), 210 * MS);
	cr_assert_str_eq(string_at(text, "omitted/commands/0/name"), "cc1");
	cr_assert_null(at(brief, "processes/0/threads/0/functions"));
	cr_assert_eq(json_array_size(at(json, "processes")), 2);
}

Test(threads, groups_reach_across_processes)
{
	g_autoptr(profile_t) profile = profile_new();

	fixture_add(profile, fixture_process(profile, 1, "postgres"), STATE_RUNNING, 10, "a");
	fixture_add(profile, fixture_thread(profile, 2, "io"), STATE_RUNNING, 30, "b");
	fixture_add(profile, fixture_process(profile, 3, "nginx"), STATE_RUNNING, 40, "c");
	fixture_add(profile, fixture_thread(profile, 4, "io"), STATE_RUNNING, 20, "b");

	json_auto_t *report =
		fixture_report(profile, false, "group-by=thread-name percent-of=process");
	const json_t *io = at(report, "processes/0/threads/0");

	cr_assert_eq(integer_at(report, "processes/0/pid"), 0);
	cr_assert_str_eq(string_at(io, "name"), "io");
	cr_assert_eq(integer_at(io, "n_processes"), 2);
	cr_assert_eq(integer_at(io, "functions/0/running_ns"), 50 * MS);
	cr_assert_eq(json_real_value(at(io, "functions/0/percent")), 50);
	cr_assert_eq(json_real_value(at(report, "processes/2/threads/0/functions/0/percent")), 25);
}

Test(threads, titles_divide_the_time_of_one_thread)
{
	g_autoptr(profile_t) profile = profile_new();
	uint32_t thread = fixture_process(profile, 1, "postgres");

	profile_add_entry(profile, &(struct profile_entry){thread, 0, STATE_RUNNING, "idle", 1, 1});
	profile_add_entry(profile,
			  &(struct profile_entry){thread, 0, STATE_RUNNING, "SELECT", 2, 2});

	json_auto_t *report = fixture_report(profile, false, "group-by=title");

	cr_assert_str_eq(string_at(report, "processes/0/threads/0/name"), "SELECT");
	cr_assert_str_eq(string_at(report, "processes/0/threads/1/name"), "idle");
	cr_assert_eq(integer_at(report, "totals/n_threads"), 1);
}

Test(threads, the_start_routine_is_found_through_trampolines)
{
	static const char *const cases[][2] = {
		{"libc.so.6`clone3 > libc.so.6`start_thread > worker > f", "worker"},
		{"libc.so.6+0x1 > libc.so.6+0x2 > worker > f", "worker"},
		{"clone3 > start_thread > worker", "worker"},
		{"libc.so.6+0x1 > libstdc++.so.6+0x2 > std::thread::_State_impl<T>::_M_run() > "
		 "void std::__invoke_impl<void>(int) > serve(std::thread::id)",
		 "serve(std::thread::id)"},
		{"libc.so.6+0x1 > app+0x2 > f", ""},
		{"[truncated] > f", ""},
		{"kernel`do_exit", ""},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(profile_t) profile = profile_new();

		fixture_add(profile, fixture_process(profile, 1, "app"), STATE_RUNNING, 9,
			    "app+0x1");
		fixture_add(profile, fixture_thread(profile, 2, "t"), STATE_RUNNING, 1,
			    cases[i][0]);

		json_auto_t *report = fixture_report(profile, false, "");

		cr_expect_str_eq(string_at(report, "processes/0/threads/0/start_routine"), "main");
		cr_expect_str_eq(string_at(report, "processes/0/threads/1/start_routine"),
				 cases[i][1], "%s", cases[i][0]);
	}
}

Test(threads, stuck_ones_come_first_and_leave_room_for_the_busy)
{
	g_autoptr(profile_t) profile = pool_new();
	struct profile_wait wait = fixture_wait(profile, LOCK_MUTEX, "m", 0, WAIT_STUCK);

	for (uint32_t tid = 30; tid < 50; tid++)
		fixture_add_now(profile, fixture_thread(profile, tid, "stuck"), STATE_WAITING, 900,
				"f", wait);

	json_auto_t *report = fixture_report(profile, true, "");
	const json_t *rows = at(report, "processes/0/threads");

	cr_assert_eq(integer_at(rows, "0/tid"), 30);
	cr_assert_eq(integer_at(rows, "0/n_threads"), 1);
	cr_assert_eq(integer_at(rows, "7/tid"), 19);
	cr_assert_eq(integer_at(rows, "8/tid"), 37);
}

Test(threads, the_cpu_share_is_over_the_longest_life_whichever_states_are_chosen)
{
	g_autoptr(profile_t) profile = pool_new();
	struct report_options options;

	fixture_set_period(profile, 10000);
	report_options_init(&options, false);

	json_auto_t *whole = report_build(profile, &options);

	options.origin.selection = &(struct selection){.states = 1U << STATE_RUNNING};

	json_auto_t *partial = report_build(profile, &options);

	cr_assert_eq(json_real_value(at(whole, "processes/0/threads/0/cpu_percent")), 10);
	cr_assert_eq(json_real_value(at(partial, "processes/0/threads/0/cpu_percent")), 1);
}

Test(threads, the_idle_services_of_a_jvm_share_a_row)
{
	g_autoptr(profile_t) profile = profile_new();

	fixture_add(profile, fixture_process(profile, 1, "java"), STATE_RUNNING, 100, "main");
	fixture_add(profile, fixture_thread(profile, 2, "VM Thread"), STATE_BLOCKED, 100,
		    "thread_native_entry > VMThread::run");
	fixture_add(profile, fixture_thread(profile, 3, "G1 Service"), STATE_BLOCKED, 100,
		    "thread_native_entry > G1ServiceThread::run_service");
	fixture_add(profile, fixture_thread(profile, 4, "worker"), STATE_BLOCKED, 100,
		    "thread_native_entry > [anon]+0x10 > park");

	json_auto_t *report = fixture_report(profile, true, "");

	cr_assert_str_eq(string_at(report, "processes/0/threads/1/name"), "JVM services");
	cr_assert_eq(integer_at(report, "processes/0/threads/1/n_threads"), 2);
	cr_assert_null(strstr(string_at(report, "processes/0/threads/1/start_routine"), "entry"));
}

Test(threads, pythons_serial_numbers_do_not_divide_a_name)
{
	g_autoptr(profile_t) profile = profile_new();

	fixture_add(profile, fixture_process(profile, 1, "python3"), STATE_RUNNING, 3, "a");
	fixture_add(profile, fixture_thread(profile, 2, "Thread-9 (serve)"), STATE_RUNNING, 2, "b");
	fixture_add(profile, fixture_thread(profile, 3, "Thread-10 (serve)"), STATE_RUNNING, 2,
		    "b");
	fixture_add(profile, fixture_thread(profile, 4, "Thread-11 (poll)"), STATE_RUNNING, 1, "c");

	json_auto_t *report = fixture_report(profile, false, "group-by=thread-name");

	cr_assert_str_eq(string_at(report, "processes/0/threads/0/name"), "Thread-* (serve)");
	cr_assert_eq(integer_at(report, "processes/0/threads/0/n_threads"), 2);
}
