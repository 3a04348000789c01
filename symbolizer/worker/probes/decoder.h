/* Machine code, reduced to what decides where a probe may go. */
#pragma once

#include "symbolizer/worker/elf_file.h"

enum flow {
	FLOW_NEXT,
	FLOW_PADDING,
	FLOW_CALL,
	FLOW_RETURN,
	FLOW_JUMP,
	FLOW_BRANCH,   /* a conditional jump */
	FLOW_INDIRECT, /* a jump through a register or memory */
	FLOW_TABLE,    /* one of those that has the form of a switch statement */
	FLOW_TRAP,
	FLOW_FOREIGN, /* no compiler emits it for a process, so it is likely to be data */
};

/* What the kernel does with an instruction under a probe, cheapest first. */
enum probing {
	PROBING_EMULATED,
	PROBING_STEPPED,
	PROBING_UNSAFE, /* it refuses it, or takes it for another */
};

enum {
	FRAME_UNKNOWN = -1, /* no rule says */
	FRAME_DYNAMIC = -2, /* there is one, and it is not measured from the stack pointer */
};

struct instruction {
	uint64_t elf_vaddr;
	uint64_t target_vaddr;	/* of a direct jump or call; the first case of a table; or 0 */
	uint64_t operand_vaddr; /* what it addresses relative to itself; or 0 */
	uint8_t size;
	uint8_t flow;		 /* enum flow */
	uint8_t probing;	 /* enum probing */
	uint8_t condition;	 /* of a branch, as in struct probe_site */
	bool only_takes_address; /* of @operand_vaddr */
	bool is_landing_mark;	 /* endbr64 */
	bool is_locked;		 /* by its first byte, and it is whole without that */
	bool moves_sp;
	bool loads_sp;	  /* with a value that does not derive from it */
	bool forks_stack; /* a system call after which the stack is another's, or shared */
	bool reads_tls;

	/* For the caller to fill in. */
	bool is_target;
	bool is_reached;
	int32_t frame_bytes; /* between the stack pointer and the return address; or FRAME_... */
};

static inline bool is_direct_jump(const struct instruction *instruction)
{
	return instruction->flow == FLOW_JUMP || instruction->flow == FLOW_BRANCH;
}

struct decoder *decoder_new(const struct elf_file *file);
void decoder_free(struct decoder *decoder);

/* Appends to an array of struct instruction. Returns where it stopped: @high_vaddr if all is well.
 */
uint64_t decoder_run(struct decoder *decoder, uint64_t low_vaddr, uint64_t high_vaddr,
		     GArray *instructions);
