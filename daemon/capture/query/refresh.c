#include "daemon/capture/query/refresh.h"

#include "daemon/capture/query/lookup.h"
#include "daemon/capture/timeline/activity.h"

/* The kernel releases a task an RCU grace period after it is reaped. */
#define RELEASE_WAIT_NS (100 * NS_PER_MS)

static void refresh_for_each_thread(struct refresh *refresh,
				    void (*visit)(struct refresh *, struct thread *, void *),
				    void *data)
{
	GHashTableIter processes, threads;
	void *process, *thread;

	g_hash_table_iter_init(&processes, tracker_processes(refresh->capture->tracker));
	while (g_hash_table_iter_next(&processes, NULL, &process)) {
		if (!scope_includes(refresh->scope, process))
			continue;
		g_hash_table_iter_init(&threads, ((struct process *)process)->threads);
		while (g_hash_table_iter_next(&threads, NULL, &thread))
			visit(refresh, thread, data);
	}
}

static void thread_check_released(struct refresh *refresh, struct thread *thread, void *any_due)
{
	bool became_another = thread->process->ended_ns && !thread->process->exited;

	if (thread->exited_ns && thread->exited_ns <= refresh->begun_ns && !became_another &&
	    clock_now_ns() < thread->exited_ns + RELEASE_WAIT_NS)
		*(bool *)any_due = true;
}

static void thread_flush(struct refresh *refresh, struct thread *thread, G_GNUC_UNUSED void *unused)
{
	struct timeline *timeline = refresh->capture->timeline;

	activity_flush(timeline, thread);
	if (refresh->presences && !thread->exited_ns) {
		struct presence presence = activity_describe(timeline, thread, refresh->begun_ns);

		g_array_append_val(refresh->presences, presence);
	}
}

static bool refresh_is_waiting(struct refresh *refresh)
{
	struct capture *capture = refresh->capture;
	bool releases_due = false;

	if (capture->sweeps.tickets_served < refresh->ticket)
		return true;
	if (!refresh->swept_ns)
		refresh->swept_ns = clock_now_ns();
	if (refresh->wait_for_exits)
		refresh_for_each_thread(refresh, thread_check_released, &releases_due);
	return releases_due ||
	       (refresh->wait_for_stacks && stacks_are_waiting(capture->stacks, refresh->swept_ns,
							       scope_includes, refresh->scope));
}

bool refresh_step(struct refresh *refresh, bool time_is_up)
{
	struct capture *capture = refresh->capture;
	const struct selection *selection = refresh->scope->selection;

	if (!refresh->ticket) {
		const struct process *process = lookup_process(capture->tracker, selection);
		uint32_t pid = process ? process->key.pid : selection->pid;

		refresh->begun_ns = clock_now_ns();
		refresh->ticket = sweeper_request(capture->sweeper, selection->children ? 0 : pid);
	}
	if (!time_is_up && refresh_is_waiting(refresh))
		return false;
	refresh_for_each_thread(refresh, thread_flush, NULL);
	return true;
}
