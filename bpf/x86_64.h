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

/*
 * The stack pointer saved by the signal that moved a thread to the alternate stack that ends at
 * @top, or 0. The FPU state's size varies, so the frame is found by its pointer to that state.
 */
static __always_inline __u64 signal_interrupted_sp(__u64 top, struct task_struct *remote)
{
	__u64 state = (top - FPU_STATE_MIN_BYTES) & ~(__u64)(FPU_STATE_ALIGN - 1);
	__u64 word = 0;

	for (int i = 0; i < FPU_STATE_MAX_BYTES / FPU_STATE_ALIGN; i++) {
		if (user_read(&word, 8, state + SIGFRAME_FPU_POINTER, remote) && word == state)
			return user_read(&word, 8, state + SIGFRAME_SAVED_SP, remote) ? word : 0;
		state -= FPU_STATE_ALIGN;
	}
	return 0;
}
