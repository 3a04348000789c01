#include "daemon/capture/query/lookup.h"

struct process *lookup_by_thread(const struct tracker *tracker, uint32_t tid)
{
	GHashTableIter iter;
	void *value;

	g_hash_table_iter_init(&iter, tracker_processes(tracker));
	while (g_hash_table_iter_next(&iter, NULL, &value)) {
		struct process *process = value;
		struct thread *thread = process_find_thread(process, tid);

		if (thread && !thread->exited_ns)
			return process;
	}
	return NULL;
}

struct process *lookup_process(const struct tracker *tracker, const struct selection *selection)
{
	if (selection->pid)
		return tracker_find(tracker, selection->pid);
	return selection->tid ? lookup_by_thread(tracker, selection->tid) : NULL;
}

bool lookup_explain(const struct tracker *tracker, const struct scope *scope, GError **error)
{
	uint32_t pid = scope->selection->pid;
	struct process *named = lookup_process(tracker, scope->selection);
	struct process *process = named || !pid ? named : lookup_by_thread(tracker, pid);

	if (process && !scope_may_see(scope, process))
		capture_set_denied(scope->selection, error);
	else if (process && !named)
		g_set_error(error, CAPTURE_ERROR, CAPTURE_ERROR_NO_MATCH,
			    "PID %u: that is a thread of process %u; use --pid %u, or --tid %u",
			    pid, process->key.pid, process->key.pid, pid);
	else
		return false;
	return true;
}
