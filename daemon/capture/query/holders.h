/*
 * Finds where the holders of contended locks were while they held them.
 *
 * A CPU sample says itself whether its thread holds a contended lock. For a holder off the CPU, the
 * evidence is that its wait and the waiter's were seen by the same sweeps.
 */
#pragma once

#include "daemon/capture/timeline/block.h"

struct holders;

/* Part of a holder's moment. */
struct holder_moment {
	const struct thread *thread;
	size_t block;
	uint32_t node;
	enum sched_state state;
	uint64_t samples;
	uint64_t ns;
	const struct process *process; /* with the next, the lock */
	uint64_t owner_addr;
	uint64_t since_ns; /* of the whole moment */
	uint64_t until_ns;
};

struct holders *holders_new(void);
void holders_free(struct holders *holders);

/* First, every wait that names a holder: @facts, of a thread of @process, over a period. */
void holders_add_claim(struct holders *holders, const struct process *process,
		       const struct wait_facts *facts, uint64_t since_ns, uint64_t until_ns);
bool holders_have_claim(const struct holders *holders, uint32_t tid);
bool holders_are_empty(const struct holders *holders);

/* Then, the stack moments of those holders. Returns whether any of this one was kept. */
bool holders_add_moment(struct holders *holders, const struct thread *thread, size_t block,
			const struct moment *moment, const struct wait_facts *facts);

/* Last, the locks that have turned out to be ones with an owner. */
void holders_name_lock(struct holders *holders, const struct process *process, uint64_t owner_addr,
		       uint32_t lock);
uint32_t holders_find_lock(const struct holders *holders, const struct holder_moment *moment);

/* An array of struct holder_moment. */
const GArray *holders_moments(const struct holders *holders);
