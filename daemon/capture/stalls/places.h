/*
 * Learns where a thread idles, from the waits in which it is found.
 *
 * Its home is the outermost wait that it keeps returning to. Waits are told apart by call path, so
 * a poll nested in a callback is not the event loop's own.
 */
#pragma once

#include "daemon/capture/timeline/identity.h"

#define MAX_HAUNTS 5

/* How likely a wait of this kind is to be one for work. */
enum place_rank {
	RANK_NEVER, /* a lock, a disk, a child */
	RANK_SLEEP,
	RANK_DESCRIPTOR,
	RANK_FUTEX,
	RANK_POLL,
};

struct place {
	uint64_t path;	 /* a hash of its user frames; 0: it has none */
	uint64_t object; /* the epoll set, descriptor or futex; 0: none */
	uint32_t tip;	 /* a hash of the innermost few */
	uint16_t depth;
	uint8_t rank;
	bool is_truncated;
	bool is_epoll;
};

struct haunt {
	struct place place;
	GPtrArray *sites; /* NULL in a free slot */
	float visits;
	float brief_visits;
	float seconds;
};

struct places {
	struct haunt haunts[MAX_HAUNTS]; /* the first is home */
	float seconds;			 /* since the counts were last halved */
};

/* Only for a blocked thread does the result have a rank. */
struct place place_of(const struct scene *scene, enum sched_state state);

void places_clear(struct places *places);

/* A wait has begun in @place, or has ended after @length_ns. */
void places_enter(struct places *places, const struct place *place, GPtrArray *sites);
void places_leave(struct places *places, const struct place *place, uint64_t length_ns);

/* Chooses home anew. True if that is now a place that did not count as idle. */
bool places_elect(struct places *places, bool is_settled);

bool places_is_idle(const struct places *places, const struct place *place);

/* Whether two stacks leave home's call path by the same call. */
bool places_share_branch(const struct places *places, const GPtrArray *a, const GPtrArray *b);

static inline const struct haunt *places_home(const struct places *places)
{
	return places->haunts[0].sites ? &places->haunts[0] : NULL;
}
