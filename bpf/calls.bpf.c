/* The programs of one trace of calls. */
#include "bpf/calls_python.h"
#include "bpf/calls_x86_64.h"

/* For probes that are placed only to be removed: see probe_links_sweep(). */
SEC("uprobe")
int ignore_hit(void *context)
{
	return 0;
}

SEC("tp_btf/sched_process_fork")
int BPF_PROG(count_fork, struct task_struct *parent, struct task_struct *child)
{
	if (child->mm != parent->mm && is_target())
		COUNT(forks);
	return 0;
}

char LICENSE[] SEC("license") = "Dual BSD/GPL";
