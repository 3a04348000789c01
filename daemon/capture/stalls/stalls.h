/*
 * Watches threads for stalls, and writes them into the timeline. For the capture thread.
 *
 * A thread gets a detector once it has been found asleep twice, or in epoll. Its records reach that
 * in order, each as soon as its stack has been unwound.
 */
#pragma once

#include "daemon/capture/timeline/tracker.h"

struct stalls;

/* @own_pid and its workers are not watched. */
struct stalls *stalls_new(struct timeline *timeline, struct tracker *tracker, uint32_t own_pid);
void stalls_free(struct stalls *stalls);

/* Takes in every record of @thread, and then the stack of each that has one. */
void stalls_note(struct stalls *stalls, struct thread *thread, const struct record *record);
void stalls_note_scene(struct thread *thread, const struct scene *scene, uint64_t time_ns);

/* Lets go of threads that have exited or run goroutines, and of dormant ones if room is short. */
void stalls_maintain(struct stalls *stalls, uint64_t now_ns);

/* If the set of processes that stalled lately has changed, gives its PIDs: a new array or NULL. */
bool stalls_take_watchlist(struct stalls *stalls, GArray **pids);

/* Adds to @notes a struct stall_note for each stall of @thread that the timeline lacks so far. */
void stalls_peek(struct thread *thread, GPtrArray *notes);
