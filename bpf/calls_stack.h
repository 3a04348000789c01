/*
 * A stack of open calls for each thread or goroutine. Only its owner touches it, and on one CPU at
 * a time, so it needs no lock.
 *
 * An exit belongs to the entry at the same position in the stack. Any event above an open call
 * proves that the call was left without a return, by longjmp or an exception.
 *
 * Every probe starts with hit_begin(). An interpreter's probes, which have no stack pointer to go
 * by, then use call_enter_nested() and call_leave_nested().
 */
#pragma once

#include "bpf/calls_cells.h"

/* In the daemon's PID namespace, and in the kernel's once the process has been seen. */
__u32 target_pid;
__u32 target_tgid;

/* Not while only some of the probes are in. */
bool is_counting;
struct hit_costs costs;
__s64 n_stacks;

const struct call_stack empty_stack = {};

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, CALLS_MAX_STACKS);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, __u64);
	__type(value, struct call_stack);
} stacks SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, CALLS_MAX_FAR_FRAMES);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, struct far_frame_key);
	__type(value, struct call_frame);
} far_frames SEC(".maps");

struct call_event {
	__u64 owner;
	__u64 position;
	__u32 function; /* of an entry */
	__u32 family;
	__u32 may_repeat; /* an entry that a loop passes again */
};

/* A child of vfork() shares the target's probes, and one of fork() starts with a copy. */
static __always_inline bool is_target(void)
{
	__u32 tgid = bpf_get_current_pid_tgid() >> 32;

	if (!target_tgid && target_pid && task_pid(bpf_get_current_task_btf()) == target_pid)
		target_tgid = tgid;
	return tgid == target_tgid;
}

/* Charges the hit to the target. False if it is not to be counted. */
static __always_inline bool hit_begin(__u64 cost_ns)
{
	if (!is_target())
		return false;
	__sync_fetch_and_add(&counters.cost_ns, cost_ns);
	return is_counting;
}

static __always_inline __u64 thread_owner(void)
{
	return (__u32)bpf_get_current_pid_tgid();
}

static __always_inline struct call_stack *stack_ensure(__u64 owner)
{
	struct call_stack *stack = bpf_map_lookup_elem(&stacks, &owner);

	if (stack || bpf_map_update_elem(&stacks, &owner, &empty_stack, BPF_NOEXIST))
		return stack;
	__sync_fetch_and_add(&n_stacks, 1);
	stack = bpf_map_lookup_elem(&stacks, &owner);
	if (stack)
		stack->owner = owner;
	return stack;
}

/* An empty stack is kept for its owner's next call, as long as there is room to spare. */
static __always_inline void stack_release(struct call_stack *stack)
{
	__u64 owner = stack->owner;

	if (!stack->depth && !stack->nesting && n_stacks > CALLS_MAX_STACKS / 8 &&
	    !bpf_map_delete_elem(&stacks, &owner))
		__sync_fetch_and_add(&n_stacks, -1);
}

static __always_inline struct call_frame *stack_top(struct call_stack *stack)
{
	__u64 level = (__u64)stack->depth - 1;

	barrier_var(level);
	if (level < CALLS_NEAR_FRAMES)
		return &stack->near[level];

	struct far_frame_key key = {stack->owner, level};

	return stack->depth ? bpf_map_lookup_elem(&far_frames, &key) : NULL;
}

static __always_inline bool stack_push(struct call_stack *stack, const struct call_frame *frame)
{
	__u64 level = stack->depth;
	struct far_frame_key key = {stack->owner, level};

	barrier_var(level);
	if (level < CALLS_NEAR_FRAMES)
		stack->near[level] = *frame;
	else if (bpf_map_update_elem(&far_frames, &key, frame, BPF_ANY))
		return false;
	stack->depth++;
	return true;
}

/* @traced_ns is the part of the call that is not its caller's exclusive time. */
static __always_inline void stack_pop(struct call_stack *stack, __u64 traced_ns)
{
	struct far_frame_key key = {stack->owner, --stack->depth};

	if (key.level >= CALLS_NEAR_FRAMES)
		bpf_map_delete_elem(&far_frames, &key);

	struct call_frame *caller = stack_top(stack);

	if (caller)
		caller->callees_ns += traced_ns;
}

struct unwinding {
	struct call_stack *stack;
	__u64 position;
	__u32 spared; /* the family that may stay open at that very position */
};

static __always_inline bool frame_is_dead(const struct call_frame *frame,
					  const struct unwinding *to)
{
	return frame && (frame->position < to->position ||
			 (frame->position == to->position && frame->family != to->spared));
}

static long stack_abandon_top(__u32 index, struct unwinding *to)
{
	struct call_frame *top = stack_top(to->stack);

	if (!frame_is_dead(top, to))
		return 1;
	COUNT(abandoned);
	stack_pop(to->stack, top->callees_ns);
	return 0;
}

/* Drops the calls that cannot be open any more. Returns the one at @position, if it is spared. */
static __always_inline struct call_frame *stack_unwind(struct call_stack *stack, __u64 position,
						       __u32 spared)
{
	struct unwinding to = {stack, position, spared};
	struct call_frame *top = stack_top(stack);

	if (frame_is_dead(top, &to)) {
		bpf_loop(stack->depth, stack_abandon_top, &to, 0);
		top = stack_top(stack);
	}
	return top && top->position == position ? top : NULL;
}

__noinline int call_enter(struct call_event *event)
{
	struct call_stack *stack = event ? stack_ensure(event->owner) : NULL;

	if (!stack) {
		COUNT(entered);
		COUNT(lost);
		return 0;
	}
	if (stack_unwind(stack, event->position,
			 event->may_repeat ? event->family : CALLS_NO_FUNCTION))
		return 0;
	COUNT(entered);
	if (event->position < stack->skipped_position) {
		COUNT(too_deep);
		return 0;
	}

	struct call_frame frame = {event->position, bpf_ktime_get_ns(), 0, event->function,
				   event->family};

	stack->skipped_position = 0;
	if (!stack_push(stack, &frame)) {
		stack->skipped_position = event->position;
		COUNT(too_deep);
	}
	return 0;
}

__noinline int call_leave(struct call_event *event)
{
	if (!event)
		return 0;

	__u64 now_ns = bpf_ktime_get_ns(), owner = event->owner;
	struct call_stack *stack = bpf_map_lookup_elem(&stacks, &owner);

	if (!stack) {
		COUNT(unmatched);
		return 0;
	}
	if (event->position < stack->skipped_position)
		return 0;

	bool was_skipped = event->position == stack->skipped_position;
	struct call_frame *frame = stack_unwind(stack, event->position, event->family);

	stack->skipped_position = 0;
	if (frame) {
		/* This clock may step back by a few nanoseconds when the kernel adjusts it. */
		__u64 took_ns = now_ns > frame->start_ns + frame->callees_ns
					? now_ns - frame->start_ns
					: frame->callees_ns;

		cells_add(frame->function, took_ns, took_ns - frame->callees_ns);
		stack_pop(stack, took_ns);
	} else if (!was_skipped) {
		COUNT(unmatched);
	}
	stack_release(stack);
	return 0;
}

/* Interpreted calls have a stack apart from the thread's native one. */
#define OWNER_INTERPRETER (1ULL << 62)

static __always_inline void call_enter_nested(__u32 function)
{
	struct call_event event = {thread_owner() | OWNER_INTERPRETER, .function = function,
				   .family = function};
	struct call_stack *stack = stack_ensure(event.owner);

	if (!stack) {
		COUNT(entered);
		COUNT(lost);
		return;
	}
	event.position = ~(__u64)++stack->nesting;
	call_enter(&event);
}

static __always_inline void call_leave_nested(__u32 function)
{
	__u64 owner = thread_owner() | OWNER_INTERPRETER;
	struct call_event event = {owner, .family = function};
	struct call_stack *stack = bpf_map_lookup_elem(&stacks, &owner);

	if (!stack || !stack->nesting) {
		COUNT(unmatched);
		return;
	}
	event.position = ~(__u64)stack->nesting--;
	call_leave(&event);
}
