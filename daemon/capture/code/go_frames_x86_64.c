#include "daemon/capture/code/go_frames.h"

/* What asmcgocall takes from the system stack, with its alignment. */
#define C_CALL_MAX_BYTES 80
/* The largest frame of a stub that cgo writes. */
#define STUB_MAX_BYTES 96

/* The space that asmcgocall reserves, and where it saves two words: since Go 1.22, and before. */
static const struct {
	uint8_t slot, reserved;
} c_calls[] = {{0, 16}, {40, 64}};

static bool is_on_goroutine(const struct go_context *stacks, uint64_t addr)
{
	return addr >= stacks->stack_low && addr < stacks->stack_high;
}

/* Called on the system stack, asmcgocall stays there, and saves its stack pointer and a nil g. */
static bool undo_c_alignment(const struct unwind_memory *memory, uint64_t *sp)
{
	uint64_t saved, g;

	for (size_t i = 0; i < G_N_ELEMENTS(c_calls); i++) {
		uint64_t slot = *sp + c_calls[i].slot;

		if (memory->read(memory->context, slot, &saved) &&
		    memory->read(memory->context, slot + 8, &g) && !g &&
		    ((saved - c_calls[i].reserved) & ~15ULL) == *sp) {
			*sp = saved;
			return true;
		}
	}
	return false;
}

static bool return_to_goroutine(struct go_context *stacks, uint64_t *sp)
{
	if (!is_on_goroutine(stacks, stacks->saved_sp))
		return false;
	*sp = stacks->saved_sp;
	stacks->saved_sp = 0;
	return true;
}

/* cgocallback has a frame of the same size on each stack. C's frames lie above the other one. */
static bool return_to_c(struct go_context *stacks, const struct unwind_table *table,
			const struct unwind_rule *rule, const struct unwind_memory *memory,
			struct unwind_regs *regs)
{
	struct unwind_regs caller = *regs;
	uint64_t system_sp = stacks->system_sp, outer_sp;

	if (unwind_rule_step(table, rule, memory, &caller) != UNWIND_STEP_OK ||
	    !memory->read(memory->context, system_sp, &outer_sp))
		return false;
	stacks->saved_sp = caller.value[UNWIND_SP];
	stacks->system_sp = outer_sp;
	regs->value[UNWIND_SP] = system_sp;
	return true;
}

/* The goroutine may have been preempted there, which leaves the thread in the scheduler. */
static enum unwind_step leave_morestack(struct go_context *stacks, struct unwind_regs *regs)
{
	if (stacks->system_high && !stacks->stack_high)
		return UNWIND_STEP_OUTERMOST;
	if (!return_to_goroutine(stacks, &regs->value[UNWIND_SP]))
		return UNWIND_STEP_NO_MEMORY;
	regs->value[UNWIND_PC] = stacks->saved_pc;
	return UNWIND_STEP_OK;
}

enum unwind_step go_frame_step(struct go_context *stacks, const struct unwind_table *table,
			       const struct unwind_rule *rule, bool is_leaf,
			       const struct unwind_memory *memory, struct unwind_regs *regs)
{
	uint64_t *sp = &regs->value[UNWIND_SP];
	bool on_goroutine = is_on_goroutine(stacks, *sp);
	/* As a leaf, it may also have been called on the system stack. */
	bool has_switched = !on_goroutine && (!is_leaf || *sp == stacks->system_sp);
	bool found = true;

	switch (unwind_rule_go(rule)) {
	case UNWIND_GO_CLONE:
		/* A thread has yet to set up the signal stack by which it is known as Go's. */
		if (!is_leaf || !stacks->system_high)
			return UNWIND_STEP_OUTERMOST;
		break;
	case UNWIND_GO_MORESTACK:
		if (has_switched)
			return leave_morestack(stacks, regs);
		break;
	case UNWIND_GO_SYSTEMSTACK:
		found = !has_switched || return_to_goroutine(stacks, sp);
		break;
	case UNWIND_GO_CALLS_C:
		if (!on_goroutine && !undo_c_alignment(memory, sp) &&
		    (!is_leaf || stacks->system_sp - *sp <= C_CALL_MAX_BYTES))
			found = return_to_goroutine(stacks, sp);
		break;
	case UNWIND_GO_CALLBACK:
		found = on_goroutine ? return_to_c(stacks, table, rule, memory, regs)
				     : stacks->system_high != 0;
		break;
	default:
		break;
	}
	return found ? unwind_rule_step(table, rule, memory, regs) : UNWIND_STEP_NO_MEMORY;
}

/* Called from a goroutine, asmcgocall saves the depth of that stack, which identifies its frame. */
bool go_frame_step_from_stub(const struct go_context *stacks, const struct unwind_memory *memory,
			     struct unwind_regs *regs)
{
	uint64_t depth, return_addr;

	if (!is_on_goroutine(stacks, stacks->saved_sp))
		return false;
	for (size_t i = 0; i < G_N_ELEMENTS(c_calls); i++) {
		uint64_t sp = (stacks->system_sp - c_calls[i].reserved) & ~15ULL;

		if (sp - 8 - regs->value[UNWIND_SP] <= STUB_MAX_BYTES &&
		    memory->read(memory->context, sp + c_calls[i].slot, &depth) &&
		    depth == stacks->stack_high - stacks->saved_sp &&
		    memory->read(memory->context, sp - 8, &return_addr)) {
			regs->value[UNWIND_SP] = sp;
			regs->value[UNWIND_PC] = return_addr;
			return true;
		}
	}
	return false;
}
