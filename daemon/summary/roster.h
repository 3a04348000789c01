/* Who is in a profile: how long each thread lived, what it does now, and what an exec made of it.
 */
#pragma once

#include "daemon/summary/times.h"

/* A sweep reads threads one by one. Waits that are all this old were all going on at once. */
#define WAIT_SETTLED_NS (200 * NS_PER_MS)

struct roster_thread {
	struct times times;
	bool seen_running;
	uint64_t life; /* the weight of its time in the period, whichever states were chosen */
	const struct profile_entry *now; /* NULL if it has ended, or the profile does not say */
	uint32_t holds;			 /* a lock that another has been stuck on for a while */
	uint32_t heir; /* itself; in an image that did next to nothing, the latest's main thread */
};

struct roster {
	struct roster_thread *threads;
	uint32_t *latest_images; /* by process: the last one with its PID and start time */
	/* The presences as entries, so that the same code reads both: @ns is the time waited. */
	struct profile_entry *present;
	uint32_t n_present;
	GHashTable *present_by_tid;
};

/* With @partial, some states were left out, so a thread's times do not add up to its life. */
void roster_init(struct roster *roster, const struct profile *profile, bool partial);
void roster_clear(struct roster *roster);

/* What the living thread @tid does now, or NULL. */
const struct profile_entry *roster_find_present(const struct roster *roster, uint32_t tid);

static inline bool entry_is_asleep(const struct profile_entry *entry)
{
	return entry->state == STATE_BLOCKED || entry->state == STATE_WAITING;
}
