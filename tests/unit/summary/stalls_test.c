#include "tests/unit/profile/fixture/stalls.h"
#include "tests/unit/summary/findings.h"

#define KEYS COMMAND " > keysCommand"

static json_int_t period_ms(const uint64_t *starts_ms, size_t count)
{
	g_autoptr(profile_t) profile = server_new("redis");

	for (size_t i = 0; i < count; i++)
		add_stall(profile, starts_ms[i], 250, STATE_RUNNING, KEYS);

	json_auto_t *report = fixture_report(profile, false, "");

	return json_integer_value(at(report, "stalls/groups/0/period_ns")) / (json_int_t)MS;
}

#define PERIOD_MS(...) \
	period_ms((uint64_t[]){__VA_ARGS__}, G_N_ELEMENTS(((uint64_t[]){__VA_ARGS__})))

Test(stalls, have_a_period_only_if_they_keep_one)
{
	cr_expect_eq(PERIOD_MS(0, 2030, 3980, 6000), 2000);
	cr_expect_eq(PERIOD_MS(0, 2000, 6000, 8000), 2000, "one was missed");
	cr_expect_eq(PERIOD_MS(0, 2000, 4000, 4700, 6000, 8000, 10000, 12000, 14000, 16000), 2000);
	cr_expect_eq(PERIOD_MS(0, 2000, 4000, 6000, 41000, 43000), 2000, "the target restarted");
	cr_expect_eq(PERIOD_MS(0, 2000), 0);
	cr_expect_eq(PERIOD_MS(0, 2000, 6000), 0);
	cr_expect_eq(PERIOD_MS(0, 900, 3500, 4800, 9100, 11000), 0);
}

Test(stalls, that_recur_are_one_finding_with_their_period_and_beginning)
{
	g_autoptr(profile_t) profile = server_new("redis");

	add_stall(profile, 20000, 250, STATE_RUNNING, KEYS);
	add_stall(profile, 22010, 400, STATE_RUNNING, KEYS " > dictNext");
	add_stall(profile, 24000, 240, STATE_RUNNING, KEYS);
	add_stall(profile, 26020, 250, STATE_RUNNING, KEYS " > libc.so.6`memcmp");
	expect_findings(profile,
			"stall: redis (PID 10) stalled 4 times, every 2 s, for about 250 ms "
			"(worst 400 ms), running in keysCommand under call. This began at "
			"00:17:00 UTC. [profctl stacks --pid 10 --at "
			"1970-01-01T00:17:02.210Z]\n");
}

Test(stalls, keep_their_name_when_one_has_a_stray_sample)
{
	g_autoptr(profile_t) profile = server_new("redis");
	struct profile_stall stray = stall_at(profile, 4000, 300, STATE_RUNNING, LOOP);

	stray.heaviest_stack = fixture_stack(profile, KEYS " > dictNext");
	add_stall(profile, 0, 250, STATE_RUNNING, KEYS);
	add_stall(profile, 2000, 250, STATE_RUNNING, KEYS);
	profile_add_stall(profile, &stray);
	expect_findings(profile, "stall: * 3 times, every 2 s, * in keysCommand under call. [*]\n");
}

Test(stalls, on_different_paths_are_different_groups)
{
	g_autoptr(profile_t) profile = server_new("redis");

	add_stall(profile, 0, 250, STATE_RUNNING, KEYS);
	add_stall(profile, 2000, 900, STATE_BLOCKED, LOOP " > flush > libc.so.6`fsync");
	add_stall(profile, 4000, 300, STATE_RUNNING, COMMAND " > sortCommand");
	expect_findings(profile,
			"stall: * for 900 ms at 00:16:42 UTC, blocked in fsync from flush.*\n"
			"stall: * in sortCommand under call.*\n"
			"stall: * in keysCommand under call.*\n");
}

static uint32_t push_script(struct profile *profile, uint32_t stack, const char *name,
			    const char *module, const char *file)
{
	struct profile_function function = {
		name, file, profile_intern_module(profile, &(struct profile_module){module}),
		FUNCTION_JIT};
	struct profile_frame frame = {profile_intern_function(profile, &function), .line = 12};

	return profile_intern_stack(profile, stack, profile_intern_frame(profile, &frame));
}

static uint32_t push_native(struct profile *profile, uint32_t stack, const char *name)
{
	uint32_t alone = fixture_stack(profile, name);

	return profile_intern_stack(profile, stack, profile_stacks(profile, NULL)[alone].frame);
}

Test(stalls, name_the_child_and_the_users_own_script_in_any_tier)
{
	g_autoptr(profile_t) profile = server_new("node");
	const char *tiers[] = {"~resize", "~resize", "^resize"};

	for (size_t i = 0; i < G_N_ELEMENTS(tiers); i++) {
		struct profile_stall stall =
			stall_at(profile, i * 4000, 300, STATE_BLOCKED, LOOP " > Builtins_JSEntry");
		uint32_t stack = push_script(profile, stall.stack, tiers[i], "app.js", "/a/app.js");

		stack = push_script(profile, stack, "~run", "x.js", "/a/node_modules/x/x.js");
		stack = push_script(profile, stack, "~spawnSync", "node:child_process",
				    "node:child_process");
		stack = push_native(profile, stack, "uv_run");
		stall.stack = stall.heaviest_stack =
			push_native(profile, stack, "libc.so.6`epoll_pwait");
		stall.child_pid = 50 + i;
		stall.child_command = i == 1 ? "convert a.png" : NULL;
		profile_add_stall(profile, &stall);
	}
	expect_findings(profile,
			"stall: node (PID 10) stalled 3 times, every 4 s, *, blocked in run "
			"from resize (app.js:12), waiting for its child `convert a.png`. [*]\n");
}

Test(stalls, without_script_names_give_the_native_function_that_was_called)
{
	g_autoptr(profile_t) profile = server_new("node");

	add_stall(profile, 0, 300, STATE_BLOCKED,
		  LOOP " > Builtins_InterpreterEntryTrampoline > v8::Call > node::Spawn > uv_run > "
		       "libc.so.6`epoll_pwait");
	expect_findings(
		profile,
		"stall: *, blocked in node::Spawn. * start Node with --perf-basic-prof *. [*]\n");
}

Test(stalls, name_a_lock_and_its_holder)
{
	g_autoptr(profile_t) profile = server_new("app");
	struct profile_stall stall = stall_at(profile, 0, 300, STATE_WAITING, LOCKING);

	stall.wait = fixture_wait(profile, LOCK_MUTEX, "table", 11, WAIT_STUCK);
	stall.holder_name = "flusher";
	stall.holder_stack = fixture_stack(profile, SLEEPING);
	profile_add_stall(profile, &stall);
	expect_findings(profile, "stall: *, blocked in pthread_mutex_lock from update, on "
				 "mutex@table, held by thread 11 (flusher). [*]\n");

	json_auto_t *report = fixture_report(profile, false, "");

	cr_expect_str_eq(string_at(report, "findings/0/evidence/1/frames/1"), "flush");
	cr_expect_str_eq(string_at(report, "processes/0/threads/0/stalls/0/lock/holder_name"),
			 "flusher");
}

Test(stalls, that_are_short_are_a_finding_only_in_numbers)
{
	g_autoptr(profile_t) profile = server_new("redis");

	add_stall(profile, 0, 150, STATE_RUNNING, KEYS);
	add_stall(profile, 700, 150, STATE_RUNNING, KEYS);
	expect_findings(profile, "");
	add_stall(profile, 9000, 150, STATE_RUNNING, KEYS);
	expect_findings(profile, "stall: redis (PID 10) stalled 3 times for about 150 ms *\n");
}

Test(stalls, for_want_of_a_cpu_must_be_long_and_blame_no_function)
{
	g_autoptr(profile_t) profile = server_new("redis");

	for (uint64_t i = 0; i < 5; i++)
		add_stall(profile, i * i * 1000, 300, STATE_RUNNABLE, i % 2 ? KEYS : IDLE);
	expect_findings(profile, "");
	add_stall(profile, 50000, 1200, STATE_RUNNABLE, KEYS);
	expect_findings(profile, "stall: * 6 times for about 300 ms (worst 1.2 s), waiting for a "
				 "CPU. [profctl stacks --all --at *]\n");
}

Test(stalls, say_when_a_quota_is_the_cause)
{
	g_autoptr(profile_t) profile = server_new("redis");
	struct profile_stall stall = stall_at(profile, 0, 300, STATE_RUNNABLE, KEYS);

	stall.wait.flags = WAIT_THROTTLED;
	profile_add_stall(profile, &stall);
	expect_findings(profile, "stall: *, throttled by its cgroup's CPU quota. [*]\n");
}

Test(stalls, drawn_out_by_a_busy_host_keep_their_function)
{
	g_autoptr(profile_t) profile = server_new("redis");
	struct profile_stall stall = stall_at(profile, 0, 1000, STATE_RUNNABLE, KEYS);

	stall.running_ns = 250 * MS;
	stall.runnable_ns = 750 * MS;
	profile_add_stall(profile, &stall);
	expect_findings(profile,
			"stall: * running in keysCommand under call, and waiting for a CPU "
			"for 75% of that time. [*]\n");
}

Test(stalls, leave_a_wait_that_goes_on_to_the_finding_about_its_lock)
{
	g_autoptr(profile_t) profile = server_new("app");
	struct profile_stall stall = stall_at(profile, 55000, 5000, STATE_WAITING, LOCKING);

	stall.thread = fixture_thread(profile, 11, "worker");
	stall.wait = fixture_wait(profile, LOCK_MUTEX, "table", 10, WAIT_STUCK);
	stall.ongoing = true;
	fixture_add_now(profile, stall.thread, STATE_WAITING, 5000, LOCKING, stall.wait);
	profile_add_stall(profile, &stall);
	expect_findings(profile, "contention: *\n");
}

Test(stalls, escape_cutoffs_and_limits_on_threads)
{
	g_autoptr(profile_t) profile = server_new("redis");

	add_stall(profile, 1500, 60, STATE_RUNNING, KEYS);

	json_auto_t *cut = fixture_report(profile, false, "cutoff=99,1,0 section=stalls");
	json_auto_t *limited = fixture_report(profile, false, "threads=0");
	const json_t *stall = at(cut, "processes/0/threads/0/stalls/0");

	cr_expect_str_eq(string_at(stall, "start"), "1970-01-01T00:16:41.500000Z");
	cr_expect_eq(integer_at(stall, "duration_ns"), 60 * MS);
	cr_expect_eq(integer_at(stall, "uncertainty_ns"), 10 * MS);
	cr_expect_str_eq(string_at(stall, "state"), "running");
	cr_expect_str_eq(string_at(stall, "frames/0"), "keysCommand");
	cr_expect_null(at(limited, "processes/0/threads/0"));
	cr_expect_eq(integer_at(limited, "stalls/groups/0/episodes/0/duration_ns"), 60 * MS);
	cr_expect_eq(integer_at(limited, "stalls/shortest_visible_ns"), 100 * MS);
}

Test(stalls, without_a_stack_name_nothing)
{
	g_autoptr(profile_t) profile = server_new("app");

	add_stall(profile, 0, 300, STATE_BLOCKED, "");
	add_stall(profile, 1000, 400, STATE_RUNNING, "[truncated]");
	expect_findings(profile, "stall: * UTC, running. [*]\nstall: * UTC, blocked. [*]\n");
}

Test(stalls, of_a_client_come_after_those_of_its_server)
{
	g_autoptr(profile_t) profile = server_new("redis");
	struct profile_stall victim =
		stall_at(profile, 0, 320, STATE_BLOCKED, "main > ask > libc.so.6`recv");

	add_stall(profile, 10, 300, STATE_RUNNING, KEYS);
	victim.thread = fixture_process(profile, 20, "client");
	victim.wait = fixture_wait(profile, LOCK_SOCKET, "tcp 127.0.0.1:6379", 0, 0);
	profile_add_stall(profile, &victim);
	expect_findings(profile,
			"stall: redis *\nstall: client * in recv from ask, on socket@tcp *\n");
}
