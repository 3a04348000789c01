#include "daemon/summary/findings/findings.h"
#include "tests/unit/summary/findings.h"

static struct profile *idle_process_new(void)
{
	struct profile *profile = profile_new();

	fixture_add_now(profile, fixture_process(profile, 10, "app"), STATE_BLOCKED, 60000,
			SLEEPING, NO_WAIT);
	fixture_set_period(profile, 60000);
	return profile;
}

/* A thread that was idle for the rest of the minute. */
static void add_waiter(struct profile *profile, uint32_t tid, uint64_t ms, struct profile_wait wait)
{
	uint32_t thread = fixture_thread(profile, tid, "w");

	fixture_add(profile, thread, STATE_BLOCKED, 60000 - ms, SLEEPING);
	fixture_add_now(profile, thread, STATE_WAITING, ms, LOCKING, wait);
}

static struct profile_wait mutex(struct profile *profile, const char *name, uint32_t holder_tid)
{
	return fixture_wait(profile, LOCK_MUTEX, name, holder_tid, WAIT_STUCK);
}

Test(deadlock, a_cycle_is_named_and_those_behind_it_are_only_counted)
{
	g_autoptr(profile_t) profile = idle_process_new();

	add_waiter(profile, 14, 30000, mutex(profile, "c", 13));
	add_waiter(profile, 11, 30000, mutex(profile, "b", 12));
	add_waiter(profile, 12, 20000, mutex(profile, "a", 11));
	add_waiter(profile, 13, 30000, mutex(profile, "a", 11));
	add_waiter(profile, 15, 10, mutex(profile, "c", 13));
	expect_findings(
		profile,
		"deadlock: 2 threads have been deadlocked for 20 s: thread 11 (w) waits for "
		"mutex@b, held by thread 12 (w), which waits for mutex@a, held by thread 11 (w). 3 "
		"more threads are queued behind. [profctl stacks --pid 10]\n");
}

Test(deadlock, one_in_the_past_is_not_followed_by_a_look_at_the_present)
{
	g_autoptr(profile_t) profile = idle_process_new();

	add_waiter(profile, 11, 30000, mutex(profile, "b", 12));
	add_waiter(profile, 12, 20000, mutex(profile, "a", 11));

	g_autofree char *lines = list_findings(profile, &(struct selection){.until_unix_ns = 1});

	cr_expect(g_pattern_match_simple("deadlock: *[profctl report --pid 10 --since @*", lines),
		  "%s", lines);
}

Test(deadlock, joins_rwlocks_and_relocking_close_a_cycle)
{
	g_autoptr(profile_t) profile = idle_process_new();

	add_waiter(profile, 11, 300, fixture_wait(profile, LOCK_JOIN, NULL, 12, 0));
	add_waiter(profile, 12, 300, fixture_wait(profile, LOCK_RWLOCK, "r", 11, WAIT_STUCK));
	add_waiter(profile, 13, 300, mutex(profile, NULL, 13));
	expect_findings(profile,
			"deadlock: 2 threads *waits to join thread 12*rwlock@r*\ndeadlock: 1 "
			"thread *mutex@0x1000, held by itself.*\n");
}

Test(deadlock, a_cycle_with_a_young_or_timed_wait_is_none)
{
	g_autoptr(profile_t) young = idle_process_new();
	g_autoptr(profile_t) timed = idle_process_new();

	add_waiter(young, 11, 900, mutex(young, "b", 12));
	add_waiter(young, 12, 150, mutex(young, "a", 11));
	expect_findings(young, "");
	add_waiter(timed, 11, 5000, mutex(timed, "b", 12));
	add_waiter(timed, 12, 5000,
		   fixture_wait(timed, LOCK_MUTEX, "a", 11, WAIT_STUCK | WAIT_TIMED));
	expect_findings(timed, "contention: *\ncontention: *\n");
}

Test(deadlock, a_lost_holder_is_one_finding_for_all_its_waiters)
{
	g_autoptr(profile_t) profile = idle_process_new();
	struct profile_wait wait =
		fixture_wait(profile, LOCK_MUTEX, "m", 99, WAIT_STUCK | WAIT_HOLDER_GONE);

	add_waiter(profile, 11, 5000, wait);
	add_waiter(profile, 12, 5000, wait);
	expect_findings(
		profile,
		"deadlock: The holder of mutex@m, thread 99, is gone*1 more thread is queued*\n");
}

Test(deadlock, only_a_young_wait_of_unknown_age_calls_for_a_second_look)
{
	g_autoptr(profile_t) profile = idle_process_new();

	add_waiter(profile, 11, 50, mutex(profile, "a", 12));
	cr_expect_eq(findings_doubt_ns(profile), 0);
	add_waiter(profile, 12, 50,
		   fixture_wait(profile, LOCK_MUTEX, "b", 11, WAIT_STUCK | WAIT_AT_LEAST));
	cr_expect_eq(findings_doubt_ns(profile), 150 * MS);
}

Test(contention, a_wait_that_began_two_seconds_ago_is_found_with_its_holder)
{
	g_autoptr(profile_t) profile = idle_process_new();

	add_waiter(profile, 11, 2000, mutex(profile, "m", 10));
	expect_findings(profile,
			"contention: 1 thread waits for mutex@m in update under serve, for 2 s so "
			"far. It is held by thread 10 (app), blocked in sleep from flush; *3%*\n");
}

Test(contention, brief_waits_and_waits_for_work_are_none)
{
	g_autoptr(profile_t) profile = idle_process_new();

	add_waiter(profile, 11, 500, mutex(profile, "m", 10));
	add_waiter(profile, 12, 60000, fixture_wait(profile, LOCK_CONDITION, "c", 0, 0));
	add_waiter(profile, 13, 60000, fixture_wait(profile, LOCK_JOIN, NULL, 12, 0));
	expect_findings(profile, "");
}

Test(contention, many_short_waits_are_found_by_their_share)
{
	g_autoptr(profile_t) profile = idle_process_new();
	uint32_t thread = fixture_thread(profile, 11, "w");
	struct profile_wait wait = mutex(profile, "m", 10);

	fixture_add(profile, thread, STATE_BLOCKED, 45000, SLEEPING);
	fixture_add_wait(profile, thread, STATE_WAITING, 15000, LOCKING, wait);
	profile_add_holding(profile,
			    &(struct profile_holding){wait.lock, 10, "app",
						      fixture_stack(profile, "main > rehash"),
						      STATE_RUNNING, 9, 9 * MS});
	expect_findings(profile, "contention: 1 thread spent 25% of its time (15 s) waiting for "
				 "mutex@m*held by thread 10 (app), 100% of the time running in "
				 "rehash*[profctl report --pid 10 --section locks]\n");
	profile_add_holding(profile,
			    &(struct profile_holding){wait.lock, 10, "app",
						      fixture_stack(profile, "main > rehash"),
						      STATE_RUNNABLE, 20, 20 * MS});
	expect_findings(profile, "contention: *100% of the time in rehash*\n");
}

Test(contention, a_lock_that_processes_share_is_one_finding_about_the_selection)
{
	g_autoptr(profile_t) profile = profile_new();

	for (uint32_t pid = 20; pid < 27; pid++) {
		uint32_t thread = fixture_process(profile, pid, "postgres");

		fixture_add_now(profile, thread, STATE_WAITING, 3000,
				"main > LockAcquire > app+0x10 > ProcSleep > WaitLatch > "
				"libc.so.6`epoll_wait",
				fixture_wait(profile, LOCK_OTHER, "heavy", 0, WAIT_STUCK));
	}

	g_autofree char *lines = list_findings(
		profile, &(struct selection){.pid = 5, .children = true, .comm = "post*"});

	cr_expect(g_pattern_match_simple(
			  "contention: 7 processes wait for lock@heavy in ProcSleep under "
			  "LockAcquire, the longest for 3 s so far. Its holder is unknown*[profctl "
			  "stacks --pid 5 --children --comm 'post*']\n",
			  lines),
		  "%s", lines);
}

Test(contention, a_file_shows_it_by_the_call)
{
	g_autoptr(profile_t) profile = profile_new();
	uint32_t thread = fixture_process(profile, 0, "app");

	fixture_add(profile, thread, STATE_WAITING, 5000,
		    "pool > pthread_cond_wait > __pthread_mutex_cond_lock");
	expect_findings(profile, "");
	fixture_add(profile, thread, STATE_WAITING, 5000,
		    "update > ___pthread_mutex_lock > futex_wait");
	expect_findings(profile,
			"contention: *50%*for a lock in update.*[profctl report --state*\n");
}

Test(stopped, a_stopped_process_is_found_instead_of_its_locks)
{
	g_autoptr(profile_t) profile = idle_process_new();
	struct profile_wait wait =
		fixture_wait(profile, LOCK_MUTEX, "m", 11, WAIT_STUCK | WAIT_STOPPED);

	add_waiter(profile, 12, 20, wait);
	expect_findings(profile, "");
	add_waiter(profile, 11, 9000, wait);
	expect_findings(profile, "stopped: 2 threads of app (PID 10) have been stopped for 9 s*\n");
}

Test(uninterruptible, a_long_wait_or_a_large_share_is_found)
{
	static const char stack[] = "main > save > libc.so.6`fsync > kernel`__x64_sys_fsync > "
				    "kernel`folio_wait_bit > kernel`schedule";
	g_autoptr(profile_t) profile = idle_process_new();
	struct profile_wait wait =
		fixture_wait(profile, LOCK_FILE, "/db", 0, WAIT_STUCK | WAIT_UNINTERRUPTIBLE);
	uint32_t thread = fixture_thread(profile, 11, "w");

	fixture_add(profile, thread, STATE_BLOCKED, 40000, SLEEPING);
	fixture_add_wait(profile, thread, STATE_BLOCKED, 2000, stack, wait);
	expect_findings(profile, "");
	fixture_add_wait(profile, thread, STATE_BLOCKED, 8000, stack, wait);
	expect_findings(
		profile,
		"uninterruptible: *20%*fsync from save, on file@/db (kernel: folio_wait_bit)*\n");
	fixture_add_now(profile, thread, STATE_BLOCKED, 1500, stack, wait);
	expect_findings(profile, "uninterruptible: *for 1.5 s so far*\n");
}

Test(findings, are_bounded_and_most_severe_first_but_keep_every_kind)
{
	g_autoptr(profile_t) profile = idle_process_new();

	fixture_add(profile, fixture_thread(profile, 11, "busy"), STATE_RUNNING, 9000,
		    "main > hot");
	for (uint32_t tid = 20; tid < 40; tid++) {
		g_autofree char *name = g_strdup_printf("m%u", tid);

		add_waiter(profile, tid, 5000, mutex(profile, name, tid < 30 ? 10 : tid));
	}
	expect_findings(profile,
			"deadlock: *\ndeadlock: *\ndeadlock: *\ncontention: *\nhot-function: *\n");

	json_auto_t *report = fixture_report(profile, false, "section=modules");
	uint32_t kinds;

	cr_expect_eq(integer_at(report, "findings_omitted"), 16);
	cr_assert(findings_parse_kinds("spinning, hot-function", &kinds, NULL));
	cr_expect_str_eq(findings_match(report, kinds), "hot-function");
	cr_assert(findings_parse_kinds("spinning", &kinds, NULL));
	cr_expect_null(findings_match(report, kinds));
	cr_expect_not(findings_parse_kinds("deadlock,", &kinds, NULL));
}

Test(findings, a_name_cannot_add_lines_or_length)
{
	g_autoptr(profile_t) profile = idle_process_new();
	g_autofree char *filler = g_strnfill(5000, 'x'),
			*name = g_strconcat("\n\033[2J", filler, NULL);

	add_waiter(profile, 11, 2000, mutex(profile, name, 0));

	g_autofree char *lines = list_findings(profile, NULL);

	cr_expect(strstr(lines, "mutex@??[2Jxxx") && strlen(lines) < 400, "%s", lines);
}
