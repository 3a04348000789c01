#include "daemon/capture/code/hotspot_x86_64.h"

/* Below an interpreter's frame pointer: its caller's stack pointer, then its own during a call. */
#define SENDER_SP_BYTES 8
#define LAST_SP_BYTES 16

/* What the stub by which the VM calls Java keeps below its frame pointer. */
#define CALL_STUB_BYTES 96

/* Aligning the stack for a compiled callee leaves words with anything in them. */
#define PADDING_BYTES 16

/* A method has at most 255 arguments, and a callee's saved rbp follows them. */
#define SEARCH_BYTES (260 * 8)
#define MAX_LOCALS_BYTES (65536 * 8)

/* Where the frame at @fp ended as it made its call; 0 unless it is an interpreter's, in a call. */
static uint64_t interpreter_frame_end(const struct unwind_memory *memory, uint64_t fp)
{
	uint64_t sender_sp, last_sp;

	if (!memory->read(memory->context, fp - LAST_SP_BYTES, &last_sp) || last_sp >= fp ||
	    last_sp % 8 || !memory->read(memory->context, fp - SENDER_SP_BYTES, &sender_sp) ||
	    sender_sp - fp > MAX_LOCALS_BYTES)
		return 0;
	return last_sp;
}

/*
 * Only those two kinds of frame set rbp. Between the end of one and its callee's frame there are
 * only arguments and locals, so a copy of @fp there was saved by a callee that is still running.
 */
bool hotspot_hides_frames(const struct unwind_memory *memory, uint64_t sp, uint64_t fp,
			  bool called_by_vm)
{
	uint64_t end = called_by_vm ? fp - CALL_STUB_BYTES : interpreter_frame_end(memory, fp),
		 word;

	for (uint64_t below = 16; end >= sp + PADDING_BYTES + below && below <= SEARCH_BYTES;
	     below += 8) {
		if (memory->read(memory->context, end - below, &word) && word == fp)
			return true;
	}
	return false;
}
