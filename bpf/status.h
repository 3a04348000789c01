/* Reads who a task is, and what the kernel has accounted to it. */
#pragma once

#include "bpf/berth.h"
#include "bpf/names.h"

#define CGROUP_MAX_DEPTH 24

/* Bounds the harm of a witness that was freed and allocated again between two records. */
#define SURROUNDINGS_LIFE_NS 1000000000

static __always_inline enum sched_state task_state(struct task_struct *task)
{
	/* An int in some kernels and a byte in others. */
	if (BPF_CORE_READ_BITFIELD(task, on_cpu))
		return SCHED_STATE_RUNNING;
	return task->__state & ~(TASK_WAKING | TASK_NEW) ? SCHED_STATE_BLOCKED
							 : SCHED_STATE_RUNNABLE;
}

/* False for kernel threads, after exit has let go of the memory, and while exec builds it. */
static __always_inline bool task_has_image(struct task_struct *task)
{
	struct mm_struct *mm = task_mm(task);

	return !(task->flags & PF_KTHREAD) && mm && mm->start_code;
}

static __always_inline bool task_has_user_stack(struct task_struct *task)
{
	return task_has_image(task) && !(task->flags & PF_IO_WORKER);
}

static __always_inline struct process_key task_process_key(struct task_struct *task)
{
	return (struct process_key){task_view(task)->group_leader->start_time, task_pid(task),
				    task->self_exec_id};
}

static __always_inline bool task_is_dumpable(struct task_struct *task)
{
	struct mm_struct___bitmap *newer = (void *)task->mm;

	if (bpf_core_field_exists(task->exec_state))
		return task->exec_state->dumpable == TASK_DUMPABLE_OWNER;
	if (bpf_core_field_exists(newer->flags.__mm_flags))
		return (newer->flags.__mm_flags[0] & MMF_DUMPABLE_MASK) == SUID_DUMP_USER;
	return (task->mm->flags & MMF_DUMPABLE_MASK) == SUID_DUMP_USER;
}

/* The test of ptrace_may_access() for a caller without capabilities. */
static __always_inline void status_read_owner(struct thread_status *status,
					      struct task_struct *task)
{
	const struct cred *cred = task->real_cred;
	__u32 uid = cred->uid.val, gid = cred->gid.val;
	__u64 capabilities = 1;

	if (!task_has_image(task))
		return;
	bpf_core_read(&capabilities, sizeof(capabilities), &cred->cap_permitted);

	__u32 differences = (cred->euid.val ^ uid) | (cred->suid.val ^ uid) |
			    (cred->fsuid.val ^ uid) | (cred->egid.val ^ gid) |
			    (cred->sgid.val ^ gid) | (cred->fsgid.val ^ gid);
	bool open = !differences && !capabilities && task_is_dumpable(task);

	status->header.flags |= RECORD_OWNER_KNOWN;
	status->owner_uid = open ? uid : OWNER_NOBODY;
	status->owner_gid = open ? gid : OWNER_NOBODY;
}

struct cgroup_walk {
	struct cgroup_record *record;
	struct cgroup *cgroup;
};

static long cgroup_append_name(__u32 depth, struct cgroup_walk *walk)
{
	struct name_list *path = &walk->record->path;
	struct cgroup *cgroup = walk->cgroup;
	struct cgroup_subsys_state *parent = BPF_CORE_READ(cgroup, self.parent);

	path->complete = !parent;
	if (!parent || !names_append(path, BPF_CORE_READ(cgroup, kn, name)))
		return 1;
	walk->cgroup = BPF_CORE_READ(parent, cgroup);
	return 0;
}

/* The path is sent from here because a short-lived service's cgroup is soon removed. */
static __noinline void cgroup_announce(struct task_struct *task, __u64 id)
{
	struct cgroup_walk walk = {
		.record = bpf_ringbuf_reserve(&events, sizeof(*walk.record), 0),
		.cgroup = BPF_CORE_READ(task, cgroups, dfl_cgrp),
	};
	struct cgroup_record *record = walk.record;
	__u8 present = 1;

	if (!record)
		return;
	record->header = (struct record_header){bpf_ktime_get_ns(), RECORD_CGROUP, 0};
	record->id = id;
	record->path.size = 0;
	bpf_loop(CGROUP_MAX_DEPTH, cgroup_append_name, &walk, 0);
	bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
	bpf_map_update_elem(&known_cgroups, &id, &present, BPF_ANY);
}

static __always_inline void status_read_accounts(struct thread_status *status,
						 struct task_struct *task,
						 const struct thread_memo *memo)
{
	status->thread_start_ns = task->start_time;
	status->running_ns = task->se.sum_exec_runtime;
	if (bpf_core_field_exists(task->sched_info.run_delay))
		status->runnable_ns = task->sched_info.run_delay;
	status->switches = task_switches(task);
	status->sleeps = task->nvcsw;
	if (bpf_core_field_exists(task->ioac.syscr))
		status->io_calls = task->ioac.syscr + task->ioac.syscw;
	if (!memo)
		return;

	const struct berth *berth = berth_find(task, memo);

	status->sweeps = berth ? berth->sweeps : memo->sweeps;
	status->lost = memo->lost;
	status->still_until_ns = berth ? berth->swept_ns : memo->swept_ns;
}

static __always_inline __u32 task_state_flags(struct task_struct *task)
{
	__u32 state = task->__state;

	if (state & (TASK_STOPPED_OR_TRACED | TASK_FROZEN))
		return RECORD_STOPPED;
	if ((state & TASK_UNINTERRUPTIBLE) && !(state & TASK_NOLOAD))
		return RECORD_UNINTERRUPTIBLE;
	if (!state && bpf_core_field_exists(task->se.cfs_rq->throttle_count) &&
	    task->se.cfs_rq->throttle_count > 0)
		return RECORD_THROTTLED;
	return 0;
}

/*
 * The scheduler's clock cannot be read from here, but the sweeping thread got its CPU only just
 * now. What the task ran since it last got one is overstated for real-time tasks, never
 * understated.
 */
static __always_inline __u64 task_off_cpu_ns(struct task_struct *task)
{
	struct task_struct *sweeper = bpf_get_current_task_btf();

	if (!bpf_core_field_exists(task->sched_info.last_arrival) || !task->sched_info.last_arrival)
		return 0;

	__s64 off_cpu_ns = sweeper->sched_info.last_arrival - task->sched_info.last_arrival -
			   (task->se.sum_exec_runtime - task->se.prev_sum_exec_runtime);

	return off_cpu_ns > 0 ? off_cpu_ns : 0;
}

static __always_inline void status_read_surroundings(struct thread_status *status,
						     struct task_struct *task)
{
	struct pid *pid = BPF_CORE_READ(task, thread_pid);

	status->process.pid = task_pid(task);
	status->tid = task_tid(task);
	status->inner_tid = pid_at_level(pid, BPF_CORE_READ(pid, level), &status->pid_ns);
	status->parent_pid = task_pid(task->group_leader->real_parent);
	status->mount_ns = task->nsproxy->mnt_ns->ns.inum;
}

static __always_inline void surroundings_recall(const struct surroundings *known,
						struct thread_status *status)
{
	status->process.pid = known->pid;
	status->tid = known->tid;
	status->inner_tid = known->inner_tid;
	status->pid_ns = known->pid_ns;
	status->parent_pid = known->parent_pid;
	status->mount_ns = known->mount_ns;
	status->cgroup_id = known->cgroup_id;
}

static __always_inline void surroundings_keep(struct surroundings *known,
					      const struct thread_status *status)
{
	known->pid = status->process.pid;
	known->tid = status->tid;
	known->inner_tid = status->inner_tid;
	known->pid_ns = status->pid_ns;
	known->parent_pid = status->parent_pid;
	known->mount_ns = status->mount_ns;
	known->cgroup_id = status->cgroup_id;
	known->program_id = 0;
	known->lacks_python = known->lacks_pointers = false;
}

/* The copy makes numbers of them: the verifier allows no arithmetic on pointers. */
static __always_inline __u64 task_witnesses(struct task_struct *task)
{
	const void *pointers[] = {task->cgroups, task->nsproxy, task->group_leader->real_parent};
	__u64 bits[3] = {};

	bpf_probe_read_kernel(bits, sizeof(bits), pointers);
	return (bits[0] * 31 + bits[1]) * 31 + bits[2];
}

/* Around a fork, an exec and an exit, nothing that is remembered is trusted or kept. */
static __always_inline bool task_is_settled(struct task_struct *task, enum record_type type)
{
	return type != RECORD_FORK && type != RECORD_EXEC && type != RECORD_EXIT &&
	       !task->exit_state && !BPF_CORE_READ_BITFIELD(task, in_execve);
}

/* Starts @status with who the thread is, from @known where that still holds. @known may be NULL. */
static __always_inline void status_begin(struct thread_status *status, enum record_type type,
					 struct task_struct *task, struct surroundings *known)
{
	__u64 witnesses = task_witnesses(task), now_ns = bpf_ktime_get_ns();
	__u32 epoch = settings.epoch;
	bool is_settled = task_is_settled(task, type);

	__builtin_memset(status, 0, sizeof(*status));
	if (known && is_settled && known->witnesses == witnesses && known->epoch == epoch &&
	    known->read_ns && now_ns - known->read_ns < SURROUNDINGS_LIFE_NS) {
		surroundings_recall(known, status);
		status->header.time_ns = now_ns;
		return;
	}

	__u64 cgroup_id = task->cgroups->dfl_cgrp->kn->id;

	if (!bpf_map_lookup_elem(&known_cgroups, &cgroup_id))
		cgroup_announce(task, cgroup_id);
	status->header.time_ns = bpf_ktime_get_ns();
	status->cgroup_id = cgroup_id;
	status_read_surroundings(status, task);
	if (!known)
		return;
	surroundings_keep(known, status);
	known->witnesses = witnesses;
	known->epoch = epoch;
	known->read_ns = is_settled ? now_ns : 0;
}

/* @memo may be NULL. */
static __noinline void status_read(struct thread_status *status, enum record_type type,
				   struct task_struct *trusted, struct thread_memo *memo)
{
	struct task_struct *task = task_view(trusted), *leader = task->group_leader;

	status_begin(status, type, task, memo ? &memo->surroundings : NULL);
	status->header.type = type;
	status->header.flags = task_state_flags(task);
	if (type != RECORD_EXEC && BPF_CORE_READ_BITFIELD(task, in_execve))
		status->header.flags |= RECORD_IN_EXEC;
	status->process.start_ns = leader->start_time;
	status->process.exec_id = task->self_exec_id;
	status->exit_futex = (__u64)BPF_CORE_READ(task, clear_child_tid);
	status->off_cpu_ns = task_off_cpu_ns(task);
	status->uid = task->real_cred->fsuid.val;
	status->gid = task->real_cred->fsgid.val;
	status->state = task_state(task);
	bpf_core_read(status->comm, COMM_BYTES, &task->comm);
	bpf_core_read(status->process_comm, COMM_BYTES, &leader->comm);
	status_read_accounts(status, task, memo);
	status_read_owner(status, task);
}

static __always_inline struct thread_memo *memo_find(struct task_struct *task)
{
	return bpf_task_storage_get(&memos, task, NULL, 0);
}

static __always_inline struct thread_memo *memo_ensure(struct task_struct *task)
{
	struct thread_memo *memo =
		bpf_task_storage_get(&memos, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);

	if (!memo)
		loss_count(BPF_LOSS_THREADS);
	return memo;
}

/* Notes that the daemon has been sent @status. */
static __always_inline void memo_update(struct thread_memo *memo,
					const struct thread_status *status)
{
	memo->process = status->process;
	memo->tid = status->tid;
	memo->switches = status->switches;
	memo->sleeps = status->sleeps;
	memo->state = status->state;
	memo->swept_ns = status->header.time_ns;
	memo->reported = true;
}
