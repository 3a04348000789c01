#include "daemon/server/scheduler.h"

#include <criterion/criterion.h>

TestSuite(scheduler, .timeout = 60);

static const struct user_limits limits = {
	.connections = 2,
	.class_connections = 3,
	.calls = 1,
	.class_calls = 2,
	.reply_bytes = 100,
};

/* A job that runs until it is let go. */
struct task {
	struct job job;
	int may_end;
	bool done;
};

static void task_run(void *data)
{
	while (!g_atomic_int_get(&((struct task *)data)->may_end))
		g_usleep(1000);
}

static void task_done(void *data)
{
	((struct task *)data)->done = true;
}

static void task_submit(struct task *task, struct account *account)
{
	*task = (struct task){.job = {task_run, task_done, task}};
	account_submit(account, &task->job);
}

static void task_finish(struct task *task)
{
	g_atomic_int_set(&task->may_end, true);
	while (!task->done)
		g_main_context_iteration(NULL, true);
}

static struct account *admit(struct scheduler *scheduler, uid_t uid, bool privileged)
{
	return scheduler_admit(scheduler, &(struct peer){.uid = uid, .privileged = privileged},
			       NULL);
}

Test(scheduler, no_number_of_connections_keeps_root_out)
{
	struct scheduler *scheduler = scheduler_new(&limits, &limits, NULL);

	for (uid_t privileged = 0; privileged <= 1; privileged++) {
		struct account *first = admit(scheduler, 1000, privileged);

		cr_assert_not_null(admit(scheduler, 1000, privileged));
		cr_expect_null(admit(scheduler, 1000, privileged), "the user's limit");
		cr_expect_not_null(admit(scheduler, 1001, privileged));
		cr_expect_null(admit(scheduler, 1002, privileged), "the class's limit");
		account_release(first);
		cr_expect_not_null(admit(scheduler, 1002, privileged));
	}
	cr_expect_not_null(admit(scheduler, 0, true));
	scheduler_free(scheduler);
}

Test(scheduler, root_is_served_while_others_fill_their_threads)
{
	struct scheduler *scheduler = scheduler_new(&limits, &limits, NULL);
	struct task others[3], roots;

	for (uid_t i = 0; i < G_N_ELEMENTS(others); i++)
		task_submit(&others[i], admit(scheduler, 1000 + i, false));
	task_submit(&roots, admit(scheduler, 0, true));
	task_finish(&roots);
	for (size_t i = 0; i < G_N_ELEMENTS(others); i++) {
		cr_expect_not(others[i].done);
		task_finish(&others[i]);
	}
	scheduler_free(scheduler);
}

Test(scheduler, a_users_calls_wait_for_each_other_and_not_for_a_neighbours)
{
	struct scheduler *scheduler = scheduler_new(&limits, &limits, NULL);
	struct account *greedy = admit(scheduler, 1000, false);
	struct task first, second, third, neighbours;

	task_submit(&first, greedy);
	task_submit(&second, greedy);
	task_submit(&third, greedy);
	task_submit(&neighbours, admit(scheduler, 1001, false));
	task_finish(&neighbours);
	cr_expect_not(account_cancel(greedy, &first.job));
	cr_expect(account_cancel(greedy, &second.job));
	task_finish(&first);
	task_finish(&third);
	cr_expect_not(second.done);
	scheduler_free(scheduler);
}

Test(scheduler, unread_replies_hold_back_the_next_call)
{
	struct scheduler *scheduler = scheduler_new(&limits, &limits, NULL);
	struct account *account = admit(scheduler, 1000, false);
	struct task task;

	account_charge(account, 100);
	task_submit(&task, account);
	cr_assert(account_cancel(account, &task.job), "it should not have started");
	task_submit(&task, account);
	account_charge(account, -100);
	task_finish(&task);
	scheduler_free(scheduler);
}
