/*
 * The least that any profiler of profd's kind does in the kernel: a snapshot with no identity or
 * accounts, and a sweep that only reads each thread's count of switches.
 */
#include "bpf/kernel_types.h"

#define PAGE_BYTES 4096
#define MAX_PAGES 6
#define KERNEL_STACK_BYTES 1016
#define REGS_WORDS 21
#define REGS_SP 19
#define MAX_DEPTH_BYTES (64 << 20)

/* Of the PID namespace whose processes are sampled. */
__u64 namespace_id[2] SEC(".data.namespace");
__u64 switches;

struct snapshot {
	__u8 bytes[KERNEL_STACK_BYTES + REGS_WORDS * 8 + MAX_PAGES * PAGE_BYTES];
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct snapshot);
} scratch SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 4 << 20);
} ring SEC(".maps");

SEC("perf_event")
int snapshot(void *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct snapshot *area = bpf_map_lookup_elem(&scratch, &(__u32){0});
	struct bpf_pidns_info ids;

	if (!area ||
	    bpf_get_ns_current_pid_tgid(namespace_id[0], namespace_id[1], &ids, sizeof(ids)))
		return 0;

	__u64 *regs = (__u64 *)area->bytes;
	__u8 *rest = area->bytes + REGS_WORDS * 8;
	__u64 size = bpf_get_stack(context, rest, KERNEL_STACK_BYTES, 0);

	if (size > KERNEL_STACK_BYTES)
		size = 0;
	bpf_probe_read_kernel(regs, REGS_WORDS * 8, (void *)bpf_task_pt_regs(task));

	__u64 sp = regs[REGS_SP], live = task->mm->start_stack - sp;

	if (live > MAX_DEPTH_BYTES)
		live = task->thread.fsbase - sp;
	if (live > MAX_PAGES * PAGE_BYTES)
		live = MAX_PAGES * PAGE_BYTES;
	bpf_probe_read_user(rest + size, live, (void *)sp);
	bpf_ringbuf_output(&ring, area, REGS_WORDS * 8 + size + live, BPF_RB_NO_WAKEUP);
	return 0;
}

SEC("iter/task")
int sweep(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;

	if (task)
		switches += task->nvcsw + task->nivcsw;
	return 0;
}

char LICENSE[] SEC("license") = "Dual BSD/GPL";
