/*
 * Names the code that processes generate. Each process that is seen to run some has its perf map
 * and jitdump followed, on other threads, until shortly after it ends.
 */
#pragma once

#include "daemon/capture/timeline/tracker.h"

struct jits;

struct jit_frame {
	struct process *process;
	const struct address_space *space;
	uint64_t addr;
	uint64_t time_ns;
	bool may_wait;
};

struct jits *jits_new(const struct code_context *context, struct modules *modules,
		      struct tracker *tracker);
void jits_free(struct jits *jits);

/*
 * A new reference. NULL if what was written before the frame's time has yet to be read: ask again
 * once the process's awaits_jit is false.
 */
struct site *jits_locate(struct jits *jits, const struct jit_frame *frame);

/* Starts the reads that are due. Call it after the waiting stacks have had their turn. */
void jits_maintain(struct jits *jits, uint64_t now_ns);

/* Whether any process's files have to be read more than once a second. */
bool jits_are_changing(struct jits *jits, uint64_t now_ns);

/* Whether all processes that @matters were read since @since_ns. If not, they soon will be. */
bool jits_catch_up(struct jits *jits, uint64_t since_ns,
		   bool (*matters)(const void *data, const struct process *process),
		   const void *data);
