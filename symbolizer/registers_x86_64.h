/* The registers that unwinding follows, by their DWARF numbers (System V x86-64 psABI). */
#pragma once

enum {
	UNWIND_RAX,
	UNWIND_RDX,
	UNWIND_RCX,
	UNWIND_RBX,
	UNWIND_RSI,
	UNWIND_RDI,
	UNWIND_RBP,
	UNWIND_RSP,
	UNWIND_R8,
	UNWIND_R9,
	UNWIND_R10,
	UNWIND_R11,
	UNWIND_R12,
	UNWIND_R13,
	UNWIND_R14,
	UNWIND_R15,
	UNWIND_RIP,
	UNWIND_N_REGS,

	UNWIND_FP = UNWIND_RBP,
	UNWIND_SP = UNWIND_RSP,
	UNWIND_PC = UNWIND_RIP,
};

enum {
	/* The registers that a function hands back to its caller unchanged. */
	UNWIND_CALLEE_SAVED = 1 << UNWIND_RBX | 1 << UNWIND_RBP | 1 << UNWIND_R12 |
			      1 << UNWIND_R13 | 1 << UNWIND_R14 | 1 << UNWIND_R15,

	/* A frame record, as offsets from the CFA. The frame pointer points at its saved copy. */
	UNWIND_RECORD_PC_OFFSET = -8,
	UNWIND_RECORD_FP_OFFSET = -16,
};
