/* What the kernel's accounts prove about the time between two sightings of a thread. */
#pragma once

#include "daemon/capture/stalls/absence.h"

struct step {
	const struct sighting *from;
	const struct sighting *to;
	uint64_t since_ns; /* the last moment at which the thread was known to be at @from */
	uint64_t until_ns; /* the first at which it was known to be at @to */
	uint64_t running_ns;
	uint64_t awake_ns; /* running or runnable */
	uint64_t blocked_ns;
	uint32_t unseen_sleeps; /* any of them may have been in the idle wait */
	uint32_t io_calls;
	bool is_chatty; /* it looks like many small requests rather than one piece of work */
};

/* A thread's ordinary round: one idle wait and one absence. */
struct pace {
	uint64_t round_ns;
	uint64_t awake_ns;
};

/* @waited_ns: how long it had waited for a CPU by @since_ns, which the kernel books only later. */
struct step step_between(const struct sighting *from, uint64_t since_ns, uint64_t waited_ns,
			 const struct sighting *to);

/* Whether the thread cannot have idled in it. */
static inline bool step_is_proof(const struct step *step)
{
	return !step->unseen_sleeps && !step->is_chatty;
}

/* When an absence began that @step leads into. @from_idle: it leads out of the idle wait. */
struct estimate step_estimate_start(const struct step *step, const struct pace *pace,
				    bool from_idle);

/* When an absence ended that @step leads out of. */
struct estimate step_estimate_end(const struct step *step, const struct pace *pace);
