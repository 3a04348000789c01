#include "daemon/capture/code/frame_x86_64.h"

/* The words of struct pt_regs. */
enum {
	PT_R15,
	PT_R14,
	PT_R13,
	PT_R12,
	PT_RBP,
	PT_RBX,
	PT_R11,
	PT_R10,
	PT_R9,
	PT_R8,
	PT_RAX,
	PT_RCX,
	PT_RDX,
	PT_RSI,
	PT_RDI,
	PT_SYSCALL,
	PT_RIP,
	PT_CS,
	PT_FLAGS,
	PT_RSP,
};

#define USER32_CS 0x23
#define SYSCALL_BYTES 2
#define AFTER_CLONE_BYTES 16
#define FLAGS_FIXED 0x202 /* bit 1, and interrupts enabled */
#define FLAGS_FIXED_MASK (~0x3fffffULL | FLAGS_FIXED)
#define BIT(number) (1U << (number))

bool frame_load_regs(const struct user_context *context, struct unwind_regs *regs)
{
	static const uint8_t saved_at[UNWIND_N_REGS] = {
		PT_RAX, PT_RDX, PT_RCX, PT_RBX, PT_RSI, PT_RDI, PT_RBP, PT_RSP, PT_R8,
		PT_R9,	PT_R10, PT_R11, PT_R12, PT_R13, PT_R14, PT_R15, PT_RIP,
	};
	const __u64 *saved = context->regs;

	for (int i = 0; i < UNWIND_N_REGS; i++)
		regs->value[i] = saved[saved_at[i]];
	regs->known = BIT(UNWIND_N_REGS) - 1;
	/* SYSCALL leaves its return address in rcx; exec and signal delivery then change rip. */
	if ((int64_t)saved[PT_SYSCALL] >= 0 && saved[PT_RCX] == saved[PT_RIP])
		regs->value[UNWIND_PC] -= SYSCALL_BYTES;
	return (uint16_t)saved[PT_CS] != USER32_CS;
}

bool frame_is_newborn(const struct user_context *context)
{
	const __u64 *saved = context->regs;

	/* SYSCALL also leaves the flags in r11, which a mere jump through rcx does not. */
	return (saved[PT_R11] & FLAGS_FIXED_MASK) == FLAGS_FIXED && saved[PT_RAX] == 0 &&
	       saved[PT_RIP] - saved[PT_RCX] < AFTER_CLONE_BYTES;
}

uint64_t frame_first_argument(const struct user_context *context)
{
	return context->regs[PT_RDI];
}

bool frame_step_by_pointer(const struct unwind_memory *memory, struct unwind_regs *regs)
{
	uint64_t fp = regs->value[UNWIND_FP], caller_fp, return_addr;

	if (!(regs->known & BIT(UNWIND_FP)) || fp < regs->value[UNWIND_SP] || fp % 8 ||
	    !memory->read(memory->context, fp, &caller_fp) ||
	    !memory->read(memory->context, fp + 8, &return_addr))
		return false;
	regs->value[UNWIND_FP] = caller_fp;
	regs->value[UNWIND_SP] = fp + FRAME_RECORD_BYTES;
	regs->value[UNWIND_PC] = return_addr;
	regs->known = BIT(UNWIND_FP) | BIT(UNWIND_SP) | BIT(UNWIND_PC);
	return true;
}

/* The stack is 16-byte aligned at a call (psABI 3.2.2), which tells which word that is. */
bool frame_step_from_entry(const struct unwind_memory *memory, struct unwind_regs *regs)
{
	return frame_step_from_slot(memory, regs, regs->value[UNWIND_SP] | 8);
}

bool frame_step_from_slot(const struct unwind_memory *memory, struct unwind_regs *regs,
			  uint64_t slot)
{
	uint64_t return_addr;

	if (!memory->read(memory->context, slot, &return_addr))
		return false;
	regs->value[UNWIND_SP] = slot + 8;
	regs->value[UNWIND_PC] = return_addr;
	return true;
}
