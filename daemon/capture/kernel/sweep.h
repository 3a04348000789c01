/* Runs the two passes of a sweep from the calling thread, to which it belongs. */
#pragma once

#include "daemon/capture/kernel/programs.h"
#include "daemon/capture/mailbox.h"

struct sweep;

/* When a ring is full, the capture thread is woken through @mailbox. */
struct sweep *sweep_new(struct profd_bpf *bpf, struct mailbox *mailbox, GError **error);
void sweep_free(struct sweep *sweep);

/*
 * Pass one, over process @pid or, for 0, over all. Appends a struct sweep_target to @targets for
 * each process that needs pass two.
 */
void sweep_threads(struct sweep *sweep, uint32_t pid, GArray *targets);

/* Pass two. It may never return. @progress is called after each step; false ends the pass. Returns
 * whether it got through. */
bool sweep_stacks(struct sweep *sweep, uint32_t pid, bool (*progress)(void *data), void *data);
