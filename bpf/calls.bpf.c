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

/* Of include/linux/sched.h and sched/signal.h. */
#define PF_SIGNALED 0x400
#define SIGNAL_GROUP_EXIT 0x4

bool main_thread_has_left;

/*
 * The kernel ties the probes to the main thread, and may drop them once that exits. It has not left
 * the others behind if it takes them along, or if their exit or exec has killed it.
 */
SEC("tp_btf/sched_process_exit")
int BPF_PROG(watch_main_thread, struct task_struct *task)
{
	if (task == task->group_leader && task->signal->live.counter > 0 &&
	    !(task->flags & PF_SIGNALED) && !(task->signal->flags & SIGNAL_GROUP_EXIT) &&
	    is_target()) {
		is_counting = false;
		main_thread_has_left = true;
	}
	return 0;
}

char LICENSE[] SEC("license") = "Dual BSD/GPL";
