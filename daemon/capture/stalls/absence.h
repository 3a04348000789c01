/* A stretch in which a thread was not seen to idle: its bounds, its time and its stacks. */
#pragma once

#include "daemon/capture/stalls/sighting.h"

#define MAX_GLIMPSES 12

/* A moment that was not seen. It lies within the bounds for certain. */
struct estimate {
	uint64_t earliest_ns;
	uint64_t likely_ns;
	uint64_t latest_ns;
};

/* A stack that stands for part of an absence. */
struct glimpse {
	struct scene scene;
	enum sched_state state;
	uint64_t weight_ns;
	struct child *child; /* may be NULL */
};

struct absence {
	struct estimate start;
	struct estimate end;
	bool is_ongoing;
	uint64_t running_ns; /* the rest is runnable */
	uint64_t blocked_ns;
	uint64_t proven_ns;	  /* in which it cannot have idled */
	uint64_t longest_wait_ns; /* seen in one place, off the CPU */
	uint32_t samples;
	uint32_t waits;
	uint32_t idle_like_waits; /* of those, the ones that could be waits for work */
	bool was_calm;		  /* the thread mostly idled before it */
	GArray *glimpses;	  /* in order of time; may be NULL */
};

/* Leaves it empty, and keeps its array for the next. */
void absence_reset(struct absence *absence);
void absence_clear(struct absence *absence);

void absence_add_glimpse(struct absence *absence, const struct sighting *sighting,
			 uint64_t weight_ns);
void absence_prolong_glimpse(struct absence *absence, uint64_t weight_ns);

/* The child that it spent most of its time waiting for, or NULL. */
const struct child *absence_find_child(const struct absence *absence);

/* A bound on the error of both its likely start and its likely duration. */
uint64_t absence_uncertainty_ns(const struct absence *absence);

static inline uint64_t absence_duration_ns(const struct absence *absence)
{
	return sub_or_zero(absence->end.likely_ns, absence->start.likely_ns);
}
