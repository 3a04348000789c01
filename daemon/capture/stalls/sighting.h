/* One look at a thread: a record's state and accounts, with its stack once that is unwound. */
#pragma once

#include "daemon/capture/clock.h"
#include "daemon/capture/timeline/identity.h"

/* A process that a watched thread forked. A GLib counted box. */
struct child {
	uint64_t forked_ns;
	struct thread *thread; /* the first of its latest program */
	GHashTable *index;     /* that lists it by PID; may be NULL */
};

struct sighting {
	uint64_t time_ns;
	uint64_t still_until_ns; /* these are as in struct thread_status */
	uint64_t off_cpu_ns;
	uint64_t running_ns;
	uint64_t runnable_ns;
	uint32_t switches;
	uint32_t sleeps;
	uint32_t io_calls;
	enum sched_state state;
	struct scene scene;  /* without sites if it has no stack; never with a title */
	struct child *child; /* its newest, if that was alive; may be NULL */
};

/* Makes @slot hold a reference to @child. Either may be NULL. */
void child_assign(struct child **slot, struct child *child);

/* Makes @to a copy of @from, which may be NULL, with references of its own. */
void sighting_assign(struct sighting *to, const struct sighting *from);

/* Since when, at the latest, the thread has been in the stack where it was seen. */
static inline uint64_t sighting_since_ns(const struct sighting *sighting)
{
	return sub_or_zero(sighting->time_ns,
			   sighting->state == SCHED_STATE_RUNNING ? 0 : sighting->off_cpu_ns);
}
