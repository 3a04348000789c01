/* A thread's user stack: its registers and the live part of its stack, for the daemon to unwind. */
#pragma once

#include "bpf/goroutine.h"
#include "bpf/python_process.h"
#include "bpf/walk.h"
#include "bpf/x86_64.h"

/* Pages tried for one stack. Holes count, since each costs a fault. */
#define SNAPSHOT_MAX_PAGES 256
/* Farther than this from a known end of stack, the thread is taken to be on some other stack. */
#define STACK_MAX_DEPTH_BYTES (64 << 20)
#define FOREIGN_STACK_BYTES (64 << 10)
/* Enough to step out of a leaf that has not set up its frame pointer. */
#define LEAF_FRAME_BYTES 512

struct stack_copy {
	struct scratch *scratch;
	struct task_struct *task;
	__u64 max_record_bytes;
	__u64 next_addr;
	__u64 end_addr;
};

static __always_inline long stack_copy_page(struct stack_copy *copy, struct task_struct *remote)
{
	struct scratch *scratch = copy->scratch;
	struct segment *segment = segment_open(scratch);
	__u64 addr = copy->next_addr, size = PAGE_BYTES - addr % PAGE_BYTES;

	if (!segment || addr >= copy->end_addr || scratch->size >= copy->max_record_bytes)
		return 1;
	if (size > copy->end_addr - addr)
		size = copy->end_addr - addr;
	LIMIT(size, PAGE_BYTES);
	if (user_read(segment->data, size, addr, remote))
		segment_close(scratch, segment, SEGMENT_MEMORY, size, addr);
	copy->next_addr = addr + size;
	return 0;
}

static long stack_copy_own_page(__u32 index, struct stack_copy *copy)
{
	return stack_copy_page(copy, NULL);
}

static long stack_copy_remote_page(__u32 index, struct stack_copy *copy)
{
	return copy->task ? stack_copy_page(copy, copy->task) : 1;
}

static __always_inline void stack_copy_range(struct stack_copy *copy, __u64 sp, __u64 end_addr,
					     struct task_struct *remote)
{
	copy->next_addr = (sp - RED_ZONE_BYTES) & ~7ULL;
	copy->end_addr = (end_addr + 7) & ~7ULL;
	if (remote)
		bpf_loop(SNAPSHOT_MAX_PAGES, stack_copy_remote_page, copy, 0);
	else
		bpf_loop(SNAPSHOT_MAX_PAGES, stack_copy_own_page, copy, 0);
}

/* A pthread's stack lies just below its thread control block. */
static __always_inline __u64 stack_end(struct task_struct *task, __u64 sp)
{
	__u64 main_end = task_mm(task)->start_stack + 8, thread_end = task_thread_pointer(task);

	if (main_end - sp < STACK_MAX_DEPTH_BYTES)
		return main_end;
	if (thread_end - sp < STACK_MAX_DEPTH_BYTES)
		return thread_end;
	return sp + FOREIGN_STACK_BYTES;
}

static __always_inline struct user_context *
record_add_user_context(struct scratch *scratch, struct task_struct *task, struct thread_memo *memo)
{
	struct segment *segment = segment_open(scratch);

	if (!segment)
		return NULL;

	struct user_context *context = (struct user_context *)segment->data;
	struct mm_struct *mm = task_mm(task);

	bpf_probe_read_kernel(context->regs, sizeof(context->regs), (void *)bpf_task_pt_regs(task));
	context->code_start = mm->start_code;
	context->code_end = mm->end_code;
	context->initial_sp = mm->start_stack;
	context->program_id = program_recall(task, memo);
	if (memo && memo->code_pages != (__u32)mm->exec_vm) {
		if (memo->code_pages)
			((struct record_header *)scratch->bytes)->flags |= RECORD_NEW_CODE;
		memo->code_pages = mm->exec_vm;
	}
	segment_close(scratch, segment, SEGMENT_USER_CONTEXT, sizeof(*context), 0);
	return context;
}

/* The goroutine's stack comes first: the system stack may end in a large thread-local area. */
static __always_inline bool stack_copy_go(struct stack_copy *copy, const struct go_context *go,
					  __u64 sp, __u64 fp, struct task_struct *remote)
{
	__u64 goroutine_sp = go_goroutine_sp(go, sp, fp, remote);
	bool whole = true;

	if (goroutine_sp) {
		stack_copy_range(copy, goroutine_sp, go->stack_high, remote);
		whole = copy->next_addr >= copy->end_addr;
	}
	/* Under a goroutine, the system stack matters only if C has called back. */
	if (goroutine_sp == sp && !go->has_libc)
		return whole;
	if (goroutine_sp == sp)
		sp = go->system_sp;
	stack_copy_range(copy, sp, go->has_libc ? stack_end(copy->task, sp) : go->system_high,
			 remote);
	return whole && copy->next_addr >= copy->end_addr;
}

static __always_inline bool process_is_walkable(const struct process_key *process,
						struct thread_memo *memo)
{
	if (memo && memo->surroundings.lacks_pointers)
		return false;

	bool is_walkable = bpf_map_lookup_elem(&walkable, process);

	if (memo && !is_walkable)
		memo->surroundings.lacks_pointers = true;
	return is_walkable;
}

/* Adds @task's user stack, walked or copied. Returns false if @max_bytes cut it short. */
static __always_inline bool record_add_user_stack(struct scratch *scratch, struct task_struct *task,
						  struct thread_memo *memo,
						  struct task_struct *remote, __u64 max_bytes)
{
	struct thread_status *status = (struct thread_status *)scratch->bytes;
	struct user_context *context = record_add_user_context(scratch, task, memo);
	struct stack_copy copy = {scratch, task, scratch->size + max_bytes};

	if (!context)
		return false;
	if (remote || !user_read(context->leaf_code, LEAF_CODE_BYTES, context->regs[REGS_PC], NULL))
		__builtin_memset(context->leaf_code, 0, LEAF_CODE_BYTES);

	__u64 sp = context->regs[REGS_SP];
	__u64 alternate_end = task->sas_ss_sp + task->sas_ss_size;
	const struct go_context *go = record_add_go_context(scratch, task, remote);
	/* Go's chain of frame pointers skips frames, or dangles, where it changes stacks. */
	bool may_walk = !go || (!go->has_libc && go_stack_holds(go, sp));

	/* Python's frames are placed by stack address, which a chain does not give. */
	if (may_walk && !(status->header.flags & RECORD_PYTHON) &&
	    process_is_walkable(&status->process, memo) &&
	    record_add_user_chain(scratch, context->regs[REGS_FP], remote)) {
		stack_copy_range(&copy, sp, sp + LEAF_FRAME_BYTES, remote);
		return true;
	}
	if (sp > task->sas_ss_sp && sp <= alternate_end) {
		stack_copy_range(&copy, sp, alternate_end, remote);
		sp = signal_interrupted_sp(alternate_end, remote);
	}
	if (sp && go)
		return stack_copy_go(&copy, go, sp, context->regs[REGS_FP], remote);
	if (sp)
		stack_copy_range(&copy, sp, stack_end(task, sp), remote);
	return copy.next_addr >= copy.end_addr;
}
