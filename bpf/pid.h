/* Numbers processes and threads as the daemon's PID namespace does. */
#pragma once

#include "bpf/task_view.h"

/* The daemon's PID namespace, and its depth. */
__u64 own_pid_ns;
__u32 own_pid_level;

/* The number at one level of nesting, and the namespace there. */
static __always_inline __u32 pid_at_level(struct pid *pid, __u32 level, __u64 *ns)
{
	void *upid = (void *)pid + bpf_core_field_offset(pid->numbers) +
		     level * bpf_core_type_size(struct upid);
	__u32 number = 0;

	bpf_probe_read_kernel(ns, sizeof(*ns), upid + bpf_core_field_offset(struct upid, ns));
	bpf_probe_read_kernel(&number, sizeof(number),
			      upid + bpf_core_field_offset(struct upid, nr));
	return number;
}

/* 0 outside the daemon's PID namespace and those below it. */
static __always_inline __u32 pid_number(struct pid *pid)
{
	__u64 ns = 0;

	if (!pid || BPF_CORE_READ(pid, level) < own_pid_level)
		return 0;

	__u32 number = pid_at_level(pid, own_pid_level, &ns);

	return ns == own_pid_ns ? number : 0;
}

static __always_inline __u32 task_tid(struct task_struct *task)
{
	return pid_number(BPF_CORE_READ(task, thread_pid));
}

static __always_inline __u32 task_pid(struct task_struct *task)
{
	return task_tid(task_view(task)->group_leader);
}

/* Run once by the daemon, on itself. */
SEC("raw_tp")
int identify_daemon(void *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	__u64 ns = 0;

	own_pid_level = BPF_CORE_READ(pid, level);
	pid_at_level(pid, own_pid_level, &ns);
	own_pid_ns = ns;
	return 0;
}
