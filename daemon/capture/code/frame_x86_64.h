/* x86-64's saved registers and frame layout, as the unwinder needs them. */
#pragma once

#include "bpf/shared.h"
#include "symbolizer/unwind_table.h"

/* A frame pointer points at the caller's, with the return address above it. */
#define FRAME_RECORD_BYTES 16

/*
 * For a thread in a system call, the program counter is set to that instruction, not the next.
 * False for a 32-bit process, of which only the program counter is of use.
 */
bool frame_load_regs(const struct user_context *context, struct unwind_regs *regs);

/* For code without rules: whether the thread is just out of a system call that returned 0. */
bool frame_is_newborn(const struct user_context *context);

/* What the leaf was called with, if it has not yet changed the register. */
uint64_t frame_first_argument(const struct user_context *context);

/* Each replaces @regs with the caller's, on success only. */
bool frame_step_by_pointer(const struct unwind_memory *memory, struct unwind_regs *regs);
bool frame_step_from_entry(const struct unwind_memory *memory, struct unwind_regs *regs);
bool frame_step_from_slot(const struct unwind_memory *memory, struct unwind_regs *regs,
			  uint64_t slot);
