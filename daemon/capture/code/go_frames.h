/* Steps out of Go's frames, following the runtime between a goroutine's stack and the system's. */
#pragma once

#include "bpf/shared.h"
#include "symbolizer/unwind_table.h"

/*
 * As unwind_rule_step(), for a rule of Go's. @stacks starts as the sample's, or zeroed, and is kept
 * through one walk: each switch leaves in it where the other stack goes on.
 */
enum unwind_step go_frame_step(struct go_context *stacks, const struct unwind_table *table,
			       const struct unwind_rule *rule, bool is_leaf,
			       const struct unwind_memory *memory, struct unwind_regs *regs);

/*
 * Go's own linker drops the rules of the C stubs that the standard library calls libc through. If
 * @regs are in such a stub, this makes them its caller's.
 */
bool go_frame_step_from_stub(const struct go_context *stacks, const struct unwind_memory *memory,
			     struct unwind_regs *regs);
