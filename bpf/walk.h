/* Stacks that the kernel can walk: its own, and user stacks that keep frame pointers. */
#pragma once

#include "bpf/record.h"

#define CHAIN_MAX_FRAMES 64

/* @size is in bytes, or an error. */
static __always_inline void segment_close_stack(struct scratch *scratch, struct segment *segment,
						enum segment_type type, long size)
{
	if (size > 0)
		segment_close(scratch, segment, type, size, 0);
}

static __always_inline void record_add_own_kernel_stack(struct scratch *scratch, void *context)
{
	struct segment *segment = segment_open(scratch);

	if (segment)
		segment_close_stack(
			scratch, segment, SEGMENT_KERNEL_STACK,
			bpf_get_stack(context, segment->data, KERNEL_STACK_MAX_FRAMES * 8, 0));
}

static __always_inline void record_add_kernel_stack(struct scratch *scratch,
						    struct task_struct *task)
{
	struct segment *segment = segment_open(scratch);

	if (segment)
		segment_close_stack(
			scratch, segment, SEGMENT_KERNEL_STACK,
			bpf_get_task_stack(task, segment->data, KERNEL_STACK_MAX_FRAMES * 8, 0));
}

/* Follows the chain from @fp. Adds nothing unless it reaches the zero that ends a whole one. */
static __always_inline bool record_add_user_chain(struct scratch *scratch, __u64 fp,
						  struct task_struct *remote)
{
	struct segment *segment = segment_open(scratch);
	struct {
		__u64 caller_fp;
		__u64 return_addr;
	} frame = {fp, 0};
	int depth;

	if (!segment)
		return false;

	__u64 *addrs = (__u64 *)segment->data;

	for (depth = 0; depth < CHAIN_MAX_FRAMES && frame.caller_fp; depth++) {
		if (!user_read(&frame, sizeof(frame), frame.caller_fp, remote) ||
		    !frame.return_addr)
			return false;
		addrs[depth] = frame.return_addr;
	}
	if (frame.caller_fp || !depth)
		return false;
	segment_close_stack(scratch, segment, SEGMENT_USER_STACK, depth * 8);
	return true;
}
