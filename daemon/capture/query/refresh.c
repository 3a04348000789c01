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
	const struct process *process = thread->process;
	bool became_another = process->ended_ns && !process->exited;
	bool is_the_target = process->exited && process->key.pid == refresh->scope->selection->pid;

	if ((refresh->wait_for_exits || is_the_target) && thread->exited_ns &&
	    thread->exited_ns <= refresh->begun_ns && !became_another &&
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

static void thread_count_if_unswept(struct refresh *refresh, struct thread *thread,
				    G_GNUC_UNUSED void *unused)
{
	refresh->n_late += !thread->exited_ns && thread->account.until_ns < refresh->begun_ns;
}

/* Also sets n_late. */
static bool refresh_is_waiting(struct refresh *refresh)
{
	struct capture *capture = refresh->capture;
	bool swept = capture->sweeps.tickets_served >= refresh->ticket, releases_due = false;

	if (swept && !refresh->swept_ns)
		refresh->swept_ns = clock_now_ns();
	refresh->n_late = refresh->wait_for_stacks
				  ? stacks_count_waiting(capture->stacks,
							 swept ? refresh->swept_ns : UINT64_MAX,
							 scope_includes, refresh->scope)
				  : 0;
	if (swept && (refresh->wait_for_exits || refresh->scope->selection->pid))
		refresh_for_each_thread(refresh, thread_check_released, &releases_due);

	bool maps_due = refresh->wait_for_stacks && !jits_catch_up(capture->jits, refresh->begun_ns,
								   scope_includes, refresh->scope);

	return !swept || maps_due || releases_due || refresh->n_late;
}

static void thread_note_holder(struct refresh *refresh, struct thread *thread, void *tids_seen)
{
	void *tid = GUINT_TO_POINTER(activity_holder_tid(thread));

	if (!tid || refresh->n_holders == G_N_ELEMENTS(refresh->holder_pids) ||
	    g_hash_table_contains(thread->process->threads, tid) ||
	    !g_hash_table_add(tids_seen, tid))
		return;

	const struct process *holder =
		lookup_by_thread(refresh->capture->tracker, GPOINTER_TO_UINT(tid));

	if (holder && scope_may_see(refresh->scope, holder) && !scope_picks(refresh->scope, holder))
		refresh->holder_pids[refresh->n_holders++] = holder->key.pid;
}

static void refresh_flush_holders(struct refresh *refresh)
{
	GHashTableIter iter;
	void *thread;

	for (size_t i = 0; i < refresh->n_holders; i++) {
		struct process *holder =
			tracker_find(refresh->capture->tracker, refresh->holder_pids[i]);

		if (!holder)
			continue;
		g_hash_table_iter_init(&iter, holder->threads);
		while (g_hash_table_iter_next(&iter, NULL, &thread))
			activity_flush(refresh->capture->timeline, thread);
	}
}

/* Only the privileged get the whole host swept: that costs time, and room in the timeline. */
static void refresh_request_sweep(struct refresh *refresh)
{
	const struct scope *scope = refresh->scope;
	struct capture *capture = refresh->capture;
	const struct process *named = lookup_process(capture->tracker, scope->selection);
	g_autoptr(GArray) pids = g_array_new(false, true, sizeof(uint32_t));
	g_autoptr(GHashTable) holder_tids = g_hash_table_new(NULL, NULL);
	size_t n_living = 0;
	GHashTableIter iter;
	void *value;

	g_hash_table_iter_init(&iter, tracker_processes(capture->tracker));
	while (g_hash_table_iter_next(&iter, NULL, &value)) {
		const struct process *process = value;
		bool wanted = scope->selection->tid
				      ? process == named
				      : process == named || scope_picks(scope, process);

		n_living += !process->ended_ns;
		if (!process->ended_ns && wanted && scope_may_see(scope, process))
			g_array_append_val(pids, process->key.pid);
	}
	refresh_for_each_thread(refresh, thread_note_holder, holder_tids);
	g_array_append_vals(pids, refresh->holder_pids, refresh->n_holders);
	if (scope->viewer.privileged)
		sweeper_widen_list(pids, pids->len >= n_living);
	refresh->begun_ns = clock_now_ns();
	refresh->ticket = sweeper_request(capture->sweeper, (uint32_t *)pids->data, pids->len);
}

/* The stacks just read may have revealed an interpreter, whose threads are being observed again. */
static bool refresh_extend(struct refresh *refresh)
{
	uint64_t ticket = interpreters_ticket(refresh->capture->interpreters);

	if (!refresh->wait_for_stacks || refresh->extended || ticket <= refresh->ticket)
		return false;
	refresh->extended = true;
	refresh->ticket = ticket;
	refresh->swept_ns = 0;
	return refresh_is_waiting(refresh);
}

static void thread_peek_stalls(struct refresh *refresh, struct thread *thread,
			       G_GNUC_UNUSED void *unused)
{
	stalls_peek(thread, refresh->stalls);
}

void refresh_peek_stalls(struct refresh *refresh)
{
	refresh_for_each_thread(refresh, thread_peek_stalls, NULL);
}

bool refresh_step(struct refresh *refresh, bool time_is_up)
{
	if (!refresh->ticket)
		refresh_request_sweep(refresh);
	if ((refresh_is_waiting(refresh) || refresh_extend(refresh)) && !time_is_up)
		return false;
	if (!refresh->swept_ns)
		refresh_for_each_thread(refresh, thread_count_if_unswept, NULL);
	refresh->capture->losses.count[LOSS_LATE_QUERIES] += refresh->n_late > 0;
	refresh_for_each_thread(refresh, thread_flush, NULL);
	refresh_flush_holders(refresh);
	return true;
}
