/*
 * Which processes run CPython. The daemon finds that out and says so; from then on it passes to
 * their children, and to every later run of a program that has the interpreter linked in.
 */
#pragma once

#include "bpf/record.h"

#define PYTHON_STARTUP_NS 100000000

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 16384);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, struct process_key);
	__type(value, struct python_process);
} python_processes SEC(".maps");

/* By program_identify(). Without addresses, the program loads the interpreter as a library. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 512);
	__type(key, __u64);
	__type(value, struct python_process);
} python_programs SEC(".maps");

static __always_inline __u64 program_identify(struct task_struct *task)
{
	struct inode *inode = task_mm(task)->exe_file->f_inode;
	__u64 hash = hash_mix(hash_mix(hash_key, inode->i_sb->s_dev), inode->i_generation);

	return hash_mix(hash_mix(hash, inode->i_ino), inode->i_size);
}

/* NULL for a process that is not known to run a CPython whose frames can be read. */
static __always_inline struct python_process *python_find(const struct process_key *process)
{
	return bpf_map_lookup_elem(&python_processes, process);
}

/* The same, for the process of a thread whose status has just been read. @memo may be NULL. */
static __always_inline struct python_process *python_recall(const struct process_key *process,
							    struct thread_memo *memo)
{
	if (memo && memo->surroundings.lacks_python)
		return NULL;

	struct python_process *python = python_find(process);

	if (memo && !python)
		memo->surroundings.lacks_python = true;
	return python;
}

static __always_inline __u64 program_recall(struct task_struct *task, struct thread_memo *memo)
{
	if (!memo)
		return program_identify(task);
	if (!memo->surroundings.program_id)
		memo->surroundings.program_id = program_identify(task);
	return memo->surroundings.program_id;
}

static __always_inline void python_follow_fork(struct task_struct *parent,
					       const struct process_key *child)
{
	struct process_key key = task_process_key(parent);
	struct python_process *python = python_find(&key);

	if (python)
		bpf_map_update_elem(&python_processes, child, python, BPF_ANY);
}

static __always_inline void python_follow_exit(const struct process_key *process)
{
	if (python_find(process))
		bpf_map_delete_elem(&python_processes, process);
}

static __always_inline void python_follow_exec(struct task_struct *task,
					       const struct process_key *process)
{
	struct process_key before = {process->start_ns, process->pid, process->exec_id - 1};
	__u64 program_id = program_identify(task);
	struct python_process *python = bpf_map_lookup_elem(&python_programs, &program_id);

	python_follow_exit(&before);
	if (!python || !python->runtime_addr ||
	    bpf_map_update_elem(&python_processes, process, python, BPF_ANY))
		return;
	python = python_find(process);
	if (python) {
		python->runtime_addr += task_mm(task)->start_code;
		python->code_type_addr += task_mm(task)->start_code;
	}
}

/* Whether the daemon should hear of this sample at once, to say where the library was loaded. */
static __always_inline bool python_is_expected(struct task_struct *task, struct thread_memo *memo,
					       const struct thread_status *status)
{
	if (status->running_ns > PYTHON_STARTUP_NS || status->tid != status->process.pid ||
	    (status->header.flags & (RECORD_PYTHON | RECORD_KERNEL_ONLY)))
		return false;

	__u64 program_id = program_recall(task, memo);

	return bpf_map_lookup_elem(&python_programs, &program_id) != NULL;
}
