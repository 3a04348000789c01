#include "daemon/capture/waits/classify.h"

#include <criterion/criterion.h>

#define ADDRESS 0x5000
#define HOLDER 77

/* @path is "module:function ...", root first. */
static struct verdict classify(enum sched_state state, struct wait_facts facts, const char *path,
			       const char *rule)
{
	static struct module libc = {.name = "libc.so.6"}, app = {.name = "app"};
	struct wait_rules *rules = wait_rules_new((const char *[]){rule, NULL});
	g_auto(GStrv) frames = g_strsplit(path, " ", 0);
	struct path_clues clues = {0};

	for (char **frame = frames; *frame; frame++) {
		const char *function = strchr(*frame, ':') + 1;

		path_clues_add(&clues, g_str_has_prefix(*frame, "libc:") ? &libc : &app, function,
			       wait_rules_find(rules, function));
	}

	struct verdict verdict = wait_classify(state, &facts, &clues);

	verdict.name = g_intern_string(verdict.name);
	wait_rules_unref(rules);
	return verdict;
}

static struct verdict on_futex(enum futex_shape shape, const char *path, const char *rule)
{
	struct wait_facts facts = {LOCK_FUTEX, shape, 0, HOLDER, ADDRESS, ADDRESS + 8};

	return classify(SCHED_STATE_BLOCKED, facts, path, rule);
}

Test(classify, only_a_pthread_mutex_has_a_holder)
{
	struct verdict real = on_futex(FUTEX_SHAPE_MUTEX, "app:main libc:pthread_mutex_lock", NULL);
	struct verdict bare = on_futex(FUTEX_SHAPE_MUTEX, "app:main libc:syscall", NULL);
	struct verdict inner =
		on_futex(FUTEX_SHAPE_MUTEX, "libc:malloc libc:__lll_lock_wait_private", NULL);

	cr_assert(real.kind == LOCK_MUTEX && real.holder_tid == HOLDER && real.flags == WAIT_STUCK);
	cr_assert(bare.kind == LOCK_FUTEX && bare.holder_tid == 0 && bare.flags == 0);
	cr_assert(inner.kind == LOCK_MUTEX && inner.holder_tid == 0 && inner.flags == WAIT_STUCK);
}

Test(classify, a_condition_that_was_signalled_waits_for_its_mutex)
{
	const char *path = "app:main libc:pthread_cond_wait libc:libc.so.6+0x10";

	cr_assert_eq(on_futex(FUTEX_SHAPE_NONE, path, NULL).kind, LOCK_CONDITION);
	cr_assert_eq(on_futex(FUTEX_SHAPE_MUTEX, path, NULL).kind, LOCK_MUTEX);
}

Test(classify, a_signal_handler_does_not_inherit_the_primitive_below_it)
{
	struct verdict verdict = on_futex(FUTEX_SHAPE_MUTEX,
					  "libc:pthread_mutex_lock app:handler libc:syscall", NULL);

	cr_assert(verdict.kind == LOCK_FUTEX && verdict.holder_tid == 0);
}

Test(classify, the_call_path_tells_a_queued_backend_from_an_idle_one)
{
	struct wait_facts poll = {.kind = LOCK_POLL};
	struct verdict idle =
		classify(SCHED_STATE_BLOCKED, poll, "app:secure_read libc:epoll_wait", NULL);
	struct verdict queued =
		classify(SCHED_STATE_BLOCKED, poll, "app:ProcSleep libc:epoll_wait", NULL);

	cr_assert(idle.kind == LOCK_POLL && idle.state == STATE_BLOCKED && !idle.flags);
	cr_assert(queued.kind == LOCK_OTHER && queued.state == STATE_WAITING && queued.shared);
	cr_assert_eq(queued.flags, WAIT_STUCK);
}

Test(classify, configured_rules_come_first)
{
	const char *path = "app:pool_next libc:pthread_mutex_lock";
	struct verdict idle = on_futex(FUTEX_SHAPE_MUTEX, path, "pool_* idle");
	struct verdict own = on_futex(FUTEX_SHAPE_MUTEX, path, "pool_next lock the job queue");
	struct verdict spin = classify(SCHED_STATE_RUNNING, (struct wait_facts){0},
				       "app:ProcSleep app:pause", "ProcSleep spinlock");

	cr_assert(idle.kind == LOCK_MUTEX && idle.holder_tid == HOLDER && !idle.flags);
	cr_assert(own.kind == LOCK_OTHER && own.holder_tid == 0 && own.address == 0);
	cr_assert_str_eq(own.name, "the job queue");
	cr_assert_eq(spin.state, STATE_SPINNING);
	cr_assert_str_eq(spin.name, "ProcSleep");
}

Test(classify, malformed_rules_are_refused)
{
	cr_assert(wait_rule_is_valid("f file-lock"));
	cr_assert_not(wait_rule_is_valid(""));
	cr_assert_not(wait_rule_is_valid("f"));
	cr_assert_not(wait_rule_is_valid("f none"));
	cr_assert_not(wait_rule_is_valid("f idle with a name"));
}
