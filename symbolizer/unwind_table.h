/*
 * A file's call-frame information as a flat table: for each address, the rule that turns a frame's
 * registers into its caller's. A table has been checked on arrival from the worker, never changes,
 * and may be read by any thread.
 */
#pragma once

#include "symbolizer/registers_x86_64.h"

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct unwind_table;
struct unwind_rule;

struct unwind_regs {
	uint64_t value[UNWIND_N_REGS];
	uint32_t known; /* bit n is set where value[n] can be trusted */
};

/* The memory of the thread being unwound. @read gives false for a word that it does not have. */
struct unwind_memory {
	bool (*read)(void *context, uint64_t runtime_addr, uint64_t *word);
	void *context;
};

enum unwind_step {
	UNWIND_STEP_OK,
	UNWIND_STEP_OUTERMOST, /* the rule says that there is no caller */
	UNWIND_STEP_NO_MEMORY, /* the return address, or what leads to it, could not be read */
	UNWIND_STEP_BAD_RULE,  /* the rule needs an unknown register or an unsupported operation */
};

/* What a function of Go's does to the stack besides making a frame. */
enum unwind_go {
	UNWIND_NOT_GO,
	UNWIND_GO_PLAIN,
	UNWIND_GO_INTERRUPTS,  /* its caller was interrupted, at an instruction */
	UNWIND_GO_CLONE,       /* whatever it calls is on a new thread */
	UNWIND_GO_SYSTEMSTACK, /* these three go from a goroutine's stack to the system stack */
	UNWIND_GO_MORESTACK,
	UNWIND_GO_CALLS_C,
	UNWIND_GO_CALLBACK, /* and this one back */
};

void unwind_table_free(struct unwind_table *table);
size_t unwind_table_bytes(const struct unwind_table *table);

/* The rule for @elf_vaddr, or NULL where the file has none. It lives as long as @table. */
const struct unwind_rule *unwind_table_find(const struct unwind_table *table, uint64_t elf_vaddr);

/* Whether @elf_vaddr is the first instruction that a frame description covers. */
bool unwind_table_starts_function(const struct unwind_table *table, uint64_t elf_vaddr);

/*
 * Replaces @regs, on success only, with the caller's. A saved register that cannot be read becomes
 * unknown without failing the step.
 */
enum unwind_step unwind_rule_step(const struct unwind_table *table, const struct unwind_rule *rule,
				  const struct unwind_memory *memory, struct unwind_regs *regs);

/* The caller was interrupted: its address is that of an instruction, not one after a call. */
bool unwind_rule_is_signal_frame(const struct unwind_rule *rule);

enum unwind_go unwind_rule_go(const struct unwind_rule *rule);

/* The frame has no caller: a thread's entry point. */
bool unwind_rule_is_outermost(const struct unwind_rule *rule);

/* A frame-pointer step finds the same return address and frame pointer as this rule. */
bool unwind_rule_follows_frame_pointer(const struct unwind_rule *rule);
