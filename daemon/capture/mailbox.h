/*
 * How other threads reach the capture thread, which owns nearly all of capture's state.
 *
 * The capture thread collects its mail, reads the kernel's rings, and only then delivers the mail.
 * So a message always sees every record from before it was posted.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct mailbox;

struct mailbox *mailbox_new(GError **error);
void mailbox_free(struct mailbox *mailbox);

/* For any thread. */
void mailbox_wake(struct mailbox *mailbox);
void mailbox_post(struct mailbox *mailbox, void (*deliver)(void *data), void *data);

/*
 * Has the capture thread call @step, at least once, and again after each of its rounds until @step
 * returns true, which it must when told that time is up.
 */
void mailbox_await(struct mailbox *mailbox, bool (*step)(void *data, bool time_is_up), void *data,
		   uint64_t deadline_ns);

/* From now on time is always up, and jobs that have not started are skipped. */
void mailbox_hurry(struct mailbox *mailbox);

/* For the capture thread. The descriptor is to be polled edge-triggered. */
int mailbox_fd(const struct mailbox *mailbox);
void mailbox_collect(struct mailbox *mailbox);
void mailbox_deliver(struct mailbox *mailbox);
bool mailbox_serve_waiters(struct mailbox *mailbox); /* whether some still wait */

/* Work that may block: run() on a pool's thread, then finish() on the capture thread. */
struct job {
	void (*run)(struct job *job); /* skipped once the mailbox is hurried */
	void (*finish)(struct job *job);
	struct mailbox *mailbox;
};

/* With one thread, the pool keeps it for good and runs jobs in order. */
GThreadPool *job_pool_new(int max_threads);
void job_start(struct job *job, GThreadPool *pool, struct mailbox *mailbox);
unsigned int mailbox_unfinished_jobs(const struct mailbox *mailbox);
uint64_t mailbox_jobs_cpu_ns(const struct mailbox *mailbox); /* of all that have run */
