/*
 * From Linux 6.3 to at least 6.18, the verifier searches all of the kernel's types, several times,
 * whenever it meets a pointer read from a trusted task. That is a millisecond each time, and over
 * a second of the daemon's start. It searches nothing for a read-only view of the task.
 */
#pragma once

#include "bpf/kernel_types.h"

/* The verifier's own list tells whether the kernel has the cast: libbpf 1.1 cannot. */
enum special_kfunc_type {
	KF_bpf_rdonly_cast,
};

extern void *bpf_rdonly_cast(const void *object, __u32 type_id) __ksym __weak;

/* The same task, for its fields alone: helpers refuse it. */
static __always_inline struct task_struct *task_view(struct task_struct *task)
{
	if (!bpf_core_enum_value_exists(enum special_kfunc_type, KF_bpf_rdonly_cast))
		return task;
	return bpf_rdonly_cast(task, bpf_core_type_id_kernel(struct task_struct));
}

static __always_inline struct mm_struct *task_mm(struct task_struct *task)
{
	return task_view(task)->mm;
}
