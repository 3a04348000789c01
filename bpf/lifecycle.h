/* Fork, exec and exit: identity and final accounts for threads that no sweep would ever meet. */
#pragma once

#include "bpf/filter.h"
#include "bpf/python_process.h"

struct exec_record {
	struct thread_status status;
	__u8 title[sizeof(struct segment) + TITLE_MAX_BYTES];
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct exec_record);
} exec_scratch SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1024);
	__type(key, __u64);
	__type(value, __u8);
} known_programs SEC(".maps");

static __always_inline void event_send(struct thread_status *status, __u64 size, bool urgent)
{
	if (!ring_send(&events, status, size, urgent))
		loss_count(BPF_LOSS_EVENTS);
	cost_count(BPF_COST_LIFECYCLE, status->header.time_ns);
}

static __always_inline void rate_inherit(__u32 parent_pid, __u32 child_pid)
{
	struct leased_rate *parent = bpf_map_lookup_elem(&leased_rates, &parent_pid);

	if (parent && parent->inherited_period_ns) {
		struct leased_rate rate = {parent->inherited_period_ns,
					   parent->inherited_period_ns};

		bpf_map_update_elem(&leased_rates, &child_pid, &rate, BPF_ANY);
	}
}

SEC("tp_btf/sched_process_fork")
int BPF_PROG(follow_fork, struct task_struct *parent, struct task_struct *child)
{
	struct thread_status status;

	if (!task_tid(child))
		return 0;

	struct thread_memo *memo = memo_ensure(child);

	if (!task_admit(child, memo))
		return 0;
	status_read(&status, RECORD_FORK, child, memo);
	status.forker_tid = task_tid(parent);
	if (settings.leases && status.tid == status.process.pid)
		rate_inherit(task_pid(parent), status.tid);
	if (status.tid == status.process.pid)
		python_follow_fork(parent, &status.process);
	if (memo) {
		memo->process = status.process;
		memo->tid = status.tid;
		memo->with_title = settings.record_titles;
		memo->code_pages = task_mm(child)->exec_vm;
	}
	event_send(&status, sizeof(status), false);
	return 0;
}

/* Whether the daemon should open the program at once: it may be gone by the next reading. */
static __always_inline bool program_is_fleeting(struct task_struct *task)
{
	__u64 key = program_identify(task);
	__u8 present = 1;

	if (bpf_map_lookup_elem(&known_programs, &key))
		return task_mm(task)->exe_file->f_inode->i_nlink == 0;
	bpf_map_update_elem(&known_programs, &key, &present, BPF_ANY);
	return true;
}

SEC("tp_btf/sched_process_exec")
int BPF_PROG(follow_exec, struct task_struct *task)
{
	__u32 first = 0;
	struct exec_record *record = bpf_map_lookup_elem(&exec_scratch, &first);

	if (!record || !task_tid(task))
		return 0;

	struct thread_memo *memo = memo_ensure(task);
	struct segment *title = (struct segment *)record->title;
	__u64 size = sizeof(record->status);

	berth_follow_exec(task, memo);
	if (!task_admit(task, memo)) {
		struct process_key before = task_process_key(task);

		before.exec_id--;
		python_follow_exit(&before);
		return 0;
	}
	status_read(&record->status, RECORD_EXEC, task, memo);
	python_follow_exec(task, &record->status.process);

	bool watched = process_period_ns(record->status.tid);
	/* A stall names the command of the child that it waited for. */
	bool is_of_note = watched || process_period_ns(record->status.parent_pid);
	__u64 title_hash = is_of_note ? title_read(title, task, NULL, 0) : 0;

	if (title_hash)
		size += sizeof(*title) + ((title->size + 7) & ~7);
	if (memo) {
		memo->process = record->status.process;
		memo->tid = record->status.tid;
		memo->title_hash = title_hash;
		memo->reported = false;
	}
	LIMIT(size, sizeof(*record));
	event_send(&record->status, size, watched && (program_is_fleeting(task) || daemon_rouse()));
	return 0;
}

/* The daemon still has the mappings of an excluded process, in case it is admitted. */
static __always_inline void excluded_process_end(struct task_struct *task)
{
	struct process_key process = task_process_key(task);

	python_follow_exit(&process);
	if (!exclusion_send(task, NULL, RECORD_LAST_THREAD))
		loss_count(BPF_LOSS_EVENTS);
}

SEC("tp_btf/sched_process_exit")
int BPF_PROG(follow_exit, struct task_struct *task)
{
	struct thread_status status;

	if (!task_tid(task))
		return 0;

	struct thread_memo *memo = memo_find(task);

	if (!task_admit(task, memo)) {
		if (task_view(task)->signal->live.counter == 0)
			excluded_process_end(task);
		return 0;
	}
	status_read(&status, RECORD_EXIT, task, memo);
	if (task_view(task)->signal->live.counter == 0) {
		status.header.flags |= RECORD_LAST_THREAD;
		python_follow_exit(&status.process);
	}
	event_send(&status, sizeof(status), false);
	return 0;
}

/*
 * At exit the running account lags by up to a tick, a third of a 12 ms life, and the memory may
 * still be to free. Here it is exact, but the task's PIDs are gone, so the memo names it.
 */
SEC("tp_btf/sched_process_free")
int BPF_PROG(follow_release, struct task_struct *task)
{
	struct thread_memo *memo = memo_find(task);
	struct thread_status status = {.header = {bpf_ktime_get_ns(), RECORD_RELEASE, 0}};

	if (!memo || memo->excluded)
		return 0;
	status.process = memo->process;
	status.tid = memo->tid;
	status_read_accounts(&status, task, memo);
	event_send(&status, sizeof(status), false);
	return 0;
}
