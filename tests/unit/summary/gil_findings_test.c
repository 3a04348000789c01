#include "tests/unit/summary/findings.h"

#define TAKING "main > libc.so.6`pthread_cond_timedwait"

/* A minute of a process with one idle thread. */
static struct profile *python_new(void)
{
	struct profile *profile = profile_new();

	fixture_add_now(profile, fixture_process(profile, 10, "python3"), STATE_BLOCKED, 60000,
			SLEEPING, NO_WAIT);
	fixture_set_period(profile, 60000);
	return profile;
}

static struct profile_wait gil(struct profile *profile, uint32_t holder_tid)
{
	return fixture_wait(profile, LOCK_GIL, NULL, holder_tid, WAIT_STUCK | WAIT_TIMED);
}

static void add_waiter(struct profile *profile, uint32_t tid, uint64_t ms, uint32_t holder_tid)
{
	uint32_t thread = fixture_thread(profile, tid, "w");

	fixture_add(profile, thread, STATE_BLOCKED, 60000 - ms, SLEEPING);
	fixture_add_wait(profile, thread, STATE_WAITING, ms, TAKING, gil(profile, holder_tid));
}

/* Thread 20 held it in the script function parse(), and there in @callee if not NULL. */
static void add_holding(struct profile *profile, uint64_t ms, const char *callee)
{
	struct profile_function parse = {
		"parse", .kind = FUNCTION_JIT,
		.module = profile_intern_module(profile, &(struct profile_module){"app.py"})};
	struct profile_frame frame = {profile_intern_function(profile, &parse), .line = 7};
	uint32_t stack =
		profile_intern_stack(profile, STACK_EMPTY, profile_intern_frame(profile, &frame));
	const char *natives[] = {"PyObject_Vectorcall", callee};

	for (size_t i = 0; callee && i < G_N_ELEMENTS(natives); i++) {
		uint32_t native = fixture_stack(profile, natives[i]);

		stack = profile_intern_stack(profile, stack,
					     profile_stacks(profile, NULL)[native].frame);
	}
	profile_add_holding(profile, &(struct profile_holding){gil(profile, 20).lock, 20, "hog",
							       stack, STATE_RUNNING, ms, ms * MS});
}

Test(gil, names_the_holder_its_function_and_the_starved)
{
	g_autoptr(profile_t) profile = python_new();

	add_waiter(profile, 11, 18000, 20);
	add_waiter(profile, 12, 30000, 20);
	add_holding(profile, 30000, NULL);
	add_holding(profile, 10000, "scan");
	expect_findings(profile,
			"gil: The GIL is held by thread 20 (hog), 100% of the time in parse "
			"(app.py:7). It starves thread 12 (w) for 50% of its time, thread 11 (w) "
			"for 30%; waits total 48 s. [profctl report --pid 10 --section locks]\n");
}

Test(gil, names_the_native_function_that_keeps_it)
{
	g_autoptr(profile_t) profile = python_new();

	add_waiter(profile, 11, 30000, 20);
	add_holding(profile, 3000, NULL);
	add_holding(profile, 30000, "scan");
	expect_findings(profile,
			"gil: *in parse (app.py:7), inside its call of scan. It starves*\n");
}

Test(gil, short_waits_count_only_once_one_thread_waits_at_all_times)
{
	g_autoptr(profile_t) profile = python_new();

	for (uint32_t tid = 11; tid < 15; tid++)
		add_waiter(profile, tid, 14000, 20);
	expect_findings(profile, "");
	add_waiter(profile, 15, 14000, 20);
	expect_findings(profile, "gil: *held by thread 20. It starves * and 2 more; *\n");
}

Test(gil, two_waiters_that_name_each_other_are_no_deadlock)
{
	g_autoptr(profile_t) profile = python_new();

	for (uint32_t tid = 11; tid <= 12; tid++)
		fixture_add_now(profile, fixture_thread(profile, tid, "w"), STATE_WAITING, 900,
				TAKING, gil(profile, 23 - tid));

	g_autofree char *lines = list_findings(profile, NULL);

	cr_expect(g_str_has_prefix(lines, "gil: 2 threads take turns"), "%s", lines);
	cr_expect(!strstr(lines, "deadlock") && !strstr(lines, "contention"), "%s", lines);
}
