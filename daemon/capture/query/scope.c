#include "daemon/capture/query/scope.h"

struct profile_process process_describe(const struct process *process)
{
	const struct cgroup_label *cgroup = process->cgroup;

	return (struct profile_process){
		.pid = process->key.pid,
		.comm = process->comm,
		.exe = process->exe,
		.cmdline = process->title,
		.cgroup = cgroup ? cgroup->path : NULL,
		.unit = cgroup ? cgroup->unit : NULL,
		.container = cgroup ? cgroup->container : NULL,
		.exited = process->exited,
	};
}

bool scope_picks(const struct scope *scope, const struct process *process)
{
	const struct selection *selection = scope->selection;

	if (selection->pid && selection->pid != process->key.pid &&
	    !(selection->children &&
	      process_descends_from(process, selection->pid, scope->since_ns)))
		return false;

	struct profile_process labels = process_describe(process);

	return !process_key_equal(&process->key, &scope->excluded) &&
	       selection_matches_labels(selection, &labels);
}

bool scope_may_see(const struct scope *scope, const struct process *process)
{
	return scope->viewer.privileged ||
	       (process->owner_uid != OWNER_NOBODY && process->owner_uid == scope->viewer.uid &&
		process->owner_gid == scope->viewer.gid);
}

bool scope_includes(const void *scope, const struct process *process)
{
	return scope_may_see(scope, process) && scope_picks(scope, process);
}

void capture_set_denied(const struct selection *selection, GError **error)
{
	g_set_error(error, CAPTURE_ERROR, CAPTURE_ERROR_DENIED,
		    "%s %u: permission denied, it is another user's or has privileges; use sudo, "
		    "or join the group profd",
		    selection->pid ? "PID" : "TID",
		    selection->pid ? selection->pid : selection->tid);
}
