/* The CPU sampler: runs in the timer interrupt, on whatever thread it interrupted. */
#pragma once

#include "bpf/filter.h"
#include "bpf/python_name.h"
#include "bpf/snapshot.h"
#include "bpf/wait.h"

/* The most that a snapshot may take once the ring is half full. */
#define SNAPSHOT_SQUEEZED_BYTES (16 << 10)

/* One for each CPU. A per-CPU map cannot hold a value this large. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__type(key, __u32);
	__type(value, struct scratch);
} cpu_scratch SEC(".maps");

/* The time that this tick stands for in process @pid, or 0 if the process's rate leaves it out. */
static __always_inline __u64 sample_weight_ns(__u32 pid)
{
	__u64 wanted = process_period_ns(pid), timer = settings.timer_period_ns;

	if (!wanted || !timer)
		return 0;
	if (wanted <= timer)
		return settings.jittered_period_ns;
	if ((bpf_get_prandom_u32() * wanted) >> 32 >= timer)
		return 0;
	return settings.jittered_period_ns * wanted / timer;
}

static __always_inline struct scratch *cpu_find_scratch(void)
{
	__u32 cpu = bpf_get_smp_processor_id();

	return bpf_map_lookup_elem(&cpu_scratch, &cpu);
}

/*
 * These two are global so that the verifier checks each once, instead of once for every path that
 * leads to it. The first returns the hash of the thread's Python name, or 0.
 */
__noinline __u64 sample_add_python(void)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread_memo *memo = memo_find(task);
	struct scratch *scratch = cpu_find_scratch();

	return scratch && record_add_python(scratch, task, memo, NULL)
		       ? record_add_own_name(scratch, memo)
		       : 0;
}

__noinline int sample_add_user_stack(void)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct scratch *scratch = cpu_find_scratch();
	bool squeezed = ring_is_past(&samples, 2);

	if (scratch &&
	    !record_add_user_stack(scratch, task, memo_find(task), NULL,
				   squeezed ? SNAPSHOT_SQUEEZED_BYTES : SNAPSHOT_MAX_BYTES) &&
	    squeezed)
		loss_count(BPF_LOSS_CUT_SNAPSHOTS);
	return 0;
}

SEC("perf_event")
int sample_cpu(void *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread_memo *memo = memo_find(task);
	__u32 pid =
		memo && memo->process.pid && !task->exit_state ? memo->process.pid : task_pid(task);
	__u64 weight_ns = pid ? sample_weight_ns(pid) : 0;
	struct scratch *scratch = cpu_find_scratch();

	if (!weight_ns || !scratch)
		return 0;
	if (!task_admit(task, memo)) {
		__sync_fetch_and_add(&excluded_samples, 1);
		__sync_fetch_and_add(&excluded_running_ns, weight_ns);
		return 0;
	}

	struct thread_status *status = record_begin(scratch, RECORD_SAMPLE, task, memo);
	__u64 title_hash = memo ? memo->title_hash : 0, name_hash = 0;

	segment_close(scratch, (struct segment *)(status + 1), SEGMENT_WEIGHT, 0, weight_ns);
	record_add_own_kernel_stack(scratch, context);
	if (task_has_user_stack(task)) {
		record_add_held_locks(scratch);
		title_hash = record_add_title(scratch, task, NULL, title_hash);
		name_hash = sample_add_python();
		sample_add_user_stack();
	} else {
		status->header.flags |= RECORD_KERNEL_ONLY;
	}

	if (record_send(&samples, scratch, python_is_expected(task, memo, status))) {
		if (memo)
			memo->title_hash = title_hash;
		if (memo && name_hash)
			memo->name_hash = name_hash;
	} else {
		loss_count(BPF_LOSS_SAMPLES);
		if (memo)
			memo->lost++;
	}
	cost_count(BPF_COST_SAMPLER, status->header.time_ns);
	/* Zero keeps perf from also writing a sample of its own. */
	return 0;
}
