/* What the programs know of x86-64: saved registers, the thread pointer and signal frames. */
#pragma once

#include "bpf/record.h"

/* Words of struct pt_regs. */
#define REGS_FP 4
#define REGS_PC 16
#define REGS_SP 19

/* A function may keep data this far below the stack pointer (psABI 3.2.2). */
#define RED_ZONE_BYTES 128

/*
 * get_sigframe() puts the FPU state at the top of the alternate stack, 64-byte aligned, and the
 * struct rt_sigframe at a fixed distance below it. Offsets are from the FPU state.
 */
#define FPU_STATE_ALIGN 64
#define FPU_STATE_MIN_BYTES 512
#define FPU_STATE_MAX_BYTES (16 << 10)
#define SIGFRAME_SAVED_SP (-288)
#define SIGFRAME_FPU_POINTER (-224)

/* glibc's struct pthread: the values of the first keys, and the table of blocks that starts there.
 */
#define PTHREAD_FIRST_KEYS 0x310
#define PTHREAD_KEY_BLOCKS 0x510
#define PTHREAD_KEYS_IN_BLOCK 32
#define PTHREAD_KEY_BYTES 16
#define PTHREAD_KEY_VALUE 8

static __always_inline __u64 task_thread_pointer(struct task_struct *task)
{
	return task->thread.fsbase;
}

struct sigframe_search {
	struct task_struct *task;
	__u64 highest_state;
	__u64 saved_sp;
};

static __always_inline long sigframe_try(struct sigframe_search *search, __u64 index,
					 struct task_struct *remote)
{
	__u64 state = search->highest_state - index * FPU_STATE_ALIGN, word = 0;

	if (!user_read(&word, 8, state + SIGFRAME_FPU_POINTER, remote) || word != state)
		return 0;
	if (user_read(&word, 8, state + SIGFRAME_SAVED_SP, remote))
		search->saved_sp = word;
	return 1;
}

static long sigframe_try_own(__u32 index, struct sigframe_search *search)
{
	return sigframe_try(search, index, NULL);
}

static long sigframe_try_remote(__u32 index, struct sigframe_search *search)
{
	return search->task ? sigframe_try(search, index, search->task) : 1;
}

/*
 * The stack pointer saved by the signal that moved a thread to the alternate stack that ends at
 * @top, or 0. The FPU state's size varies, so the frame is found by its pointer to that state.
 * The verifier would follow each turn of a plain loop, for a third of the daemon's start.
 */
static __always_inline __u64 signal_interrupted_sp(__u64 top, struct task_struct *remote)
{
	struct sigframe_search search = {remote, (top - FPU_STATE_MIN_BYTES) &
							 ~(__u64)(FPU_STATE_ALIGN - 1)};

	if (remote)
		bpf_loop(FPU_STATE_MAX_BYTES / FPU_STATE_ALIGN, sigframe_try_remote, &search, 0);
	else
		bpf_loop(FPU_STATE_MAX_BYTES / FPU_STATE_ALIGN, sigframe_try_own, &search, 0);
	return search.saved_sp;
}
