/*
 * Turns samples and observations into stacks of sites, and hands them to the timeline. One that
 * needs a file or a mapping which is still being read waits for it in a bounded queue.
 */
#pragma once

#include "daemon/capture/jit/jits.h"
#include "daemon/capture/kernel/programs.h"
#include "daemon/capture/python/interpreters.h"
#include "daemon/capture/timeline/tracker.h"

struct stacks;

struct stacks_parts {
	struct profd_bpf *bpf;
	struct tracker *tracker;
	struct timeline *timeline;
	struct spaces *spaces;
	struct modules *modules;
	struct namer *namer;
	struct losses *losses;
	struct jits *jits;
	struct interpreters *interpreters;
};

struct stacks *stacks_new(const struct stacks_parts *parts);
void stacks_free(struct stacks *stacks);

void stacks_add(struct stacks *stacks, struct thread *thread, const struct record *record);

/* Goes on with those whose wait is over. Call it between drains. */
void stacks_resume(struct stacks *stacks, uint64_t now_ns);

/* How many stacks from up to @until_ns, of processes that @matters, are still waiting. */
size_t stacks_count_waiting(const struct stacks *stacks, uint64_t until_ns,
			    bool (*matters)(const void *data, const struct process *process),
			    const void *data);

bool stacks_are_waiting(const struct stacks *stacks);

void stacks_describe(const struct stacks *stacks, struct capture_status *status);
