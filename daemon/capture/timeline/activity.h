/*
 * Writes what one thread does into the timeline: the spans of its accounts, and its waits.
 *
 * A wait runs from the sweep that finds the thread off the CPU to the first that finds it moved.
 * Sweeps come at random, so on average that gives each stack its true share.
 */
#pragma once

#include "daemon/capture/timeline/timeline.h"

struct wait;

/* Takes in a record of any type but a sample. */
void activity_note(struct timeline *timeline, struct thread *thread,
		   const struct thread_status *status);

/* Writes out everything up to the thread's latest record. */
void activity_flush(struct timeline *timeline, struct thread *thread);

/* Ends the thread's wait, if it has one, at its latest record. */
void activity_end_wait(struct thread *thread);

/* A wait is written once it has ended and all who are working out its stack have let go. */
struct wait *wait_ref(struct wait *wait);
void wait_unref(struct wait *wait);

/* The thread that @thread now waits for, or 0. */
uint32_t activity_holder_tid(const struct thread *thread);

/* The stack in which @thread now waits, or NULL. */
const GPtrArray *activity_waiting_sites(const struct thread *thread);

/* It stands for all that is not yet written, unless the lock has changed hands since the last. */
void wait_set_scene(struct wait *wait, const struct scene *scene, uint64_t observed_ns);

void activity_add_sample(struct timeline *timeline, struct thread *thread,
			 const struct scene *scene, uint64_t time_ns, uint64_t weight_ns);

/* What a living thread is doing as of its latest record. */
struct presence {
	const struct block *block; /* that the moment's indexes are of */
	struct moment moment;
	uint64_t waited_ns;
	uint64_t resumed_ns; /* the same, counted through brief wake-ups in the same place */
	bool at_least;
};

struct presence activity_describe(struct timeline *timeline, struct thread *thread,
				  uint64_t now_ns);
