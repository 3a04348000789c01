/* Stacks that the kernel can walk: its own, and user stacks that keep frame pointers. */
#pragma once

#include "bpf/record.h"

/* 0 if @stack has no end. A global function, so that the verifier goes through its loop once. */
__noinline __u64 walked_stack_hash(const struct walked_stack *stack)
{
	__u64 key = stack_hash_key, hash = key;

	for (int i = 0; stack && i < WALKED_STACK_WORDS; i++) {
		if (!stack->addrs[i])
			return hash;
		hash = hash_mix(hash, stack->addrs[i]) + key;
	}
	return 0;
}

/* Stores @stack and returns its hash, or 0 if it is too long or the map is full. */
static __always_inline __u64 walked_stack_store(const struct walked_stack *stack)
{
	__u64 hash = walked_stack_hash(stack);

	if (!hash || bpf_map_lookup_elem(&walked_stacks, &hash))
		return hash;
	return bpf_map_update_elem(&walked_stacks, &hash, stack, BPF_ANY) ? 0 : hash;
}

/*
 * Closes a segment that holds @size bytes of addresses and a zero. The first address stays in the
 * record: it varies the most, and would multiply the stacks in the map. So does the rest, if the
 * map cannot take it.
 */
static __always_inline void segment_close_stack(struct scratch *scratch, struct segment *segment,
						enum segment_type type, long size)
{
	if (size <= 0)
		return;

	__u64 hash = size > 8 ? walked_stack_store((struct walked_stack *)(segment->data + 8)) : 0;

	segment_close(scratch, segment, type, hash ? 8 : size, hash);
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

	for (depth = 0; depth < WALKED_STACK_WORDS && frame.caller_fp; depth++) {
		if (!user_read(&frame, sizeof(frame), frame.caller_fp, remote) ||
		    !frame.return_addr)
			return false;
		addrs[depth] = frame.return_addr;
	}
	if (frame.caller_fp || !depth)
		return false;
	addrs[depth] = 0;
	segment_close_stack(scratch, segment, SEGMENT_USER_STACK, depth * 8);
	return true;
}
