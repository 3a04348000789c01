/* Decides what a thread waits for, from the facts of its wait and the names in its stack. */
#pragma once

#include "bpf/shared.h"
#include "daemon/capture/waits/facts.h"
#include "daemon/capture/waits/rules.h"

/* What the user frames of a stack say. It is carried from each frame to its callee. */
struct path_clues {
	const struct wait_rule *program;   /* the innermost that is not a primitive's */
	const struct wait_rule *primitive; /* the innermost in the leaf's module */
	const char *program_function;	   /* that matched */
	const struct module *module;	   /* of the leaf */
};

struct verdict {
	enum thread_state state;
	enum lock_kind kind;
	uint64_t address;
	uint32_t futex_offset; /* how far into the primitive its futex lies, at most */
	const char *name; /* borrowed; may be NULL. The symbol at @address, if any, is better */
	bool shared;	  /* known by name alone, and so the same for all processes */
	uint32_t holder_tid;
	uint32_t flags;
};

/* Adds a frame of @function in @module, to which @rule, if any, applies. */
void path_clues_add(struct path_clues *clues, const struct module *module, const char *function,
		    const struct wait_rule *rule);

/* Adds frames of one module, whose clues alone are @callee. False if that changed nothing. */
bool path_clues_extend(struct path_clues *clues, const struct path_clues *callee);

struct verdict wait_classify(enum sched_state state, const struct wait_facts *facts,
			     const struct path_clues *clues);
