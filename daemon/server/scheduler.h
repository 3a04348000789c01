/*
 * Shares the daemon among its users: who may connect, and whose blocking call runs next.
 *
 * Privileged users and the others have separate threads and separate totals, so nothing that the
 * others do can keep root waiting. Within each class no user can take every thread, and a user who
 * leaves replies unread holds up only their own calls. It all belongs to the main loop's thread.
 */
#pragma once

#include "daemon/server/peer.h"

#include <glib.h>

struct scheduler;
struct account; /* what one user has in use */

struct user_limits {
	unsigned int connections;	/* of one user */
	unsigned int class_connections; /* of all users in the class; root is exempt */
	unsigned int calls;		/* that run at once, for one user */
	unsigned int class_calls;
	/* Of one reply. While a user has that much unread, their next call waits. */
	size_t reply_bytes;
};

struct job {
	void (*run)(void *data);  /* on another thread */
	void (*done)(void *data); /* afterwards, on the main loop */
	void *data;
	struct account *account; /* the scheduler sets it */
	/* @run may leave something slow to free. Its thread does that without holding up @done. */
	void *remains;
	GDestroyNotify free_remains;
};

struct scheduler *scheduler_new(const struct user_limits *privileged,
				const struct user_limits *ordinary, GError **error);

/* Waits for the jobs that have started, and calls their @done. No job may be waiting. */
void scheduler_free(struct scheduler *scheduler);

/* Counts one more connection of @peer's user, or fails with VARLINK_ERROR_LIMIT. */
struct account *scheduler_admit(struct scheduler *scheduler, const struct peer *peer,
				GError **error);
void account_release(struct account *account);

const struct user_limits *account_get_limits(const struct account *account);

/* Counts reply bytes that are held for the user; a negative @bytes gives them back. */
void account_charge(struct account *account, gssize bytes);

void account_submit(struct account *account, struct job *job);

/* Withdraws @job, unless it has started: then the result is false, and @done will be called. */
bool account_cancel(struct account *account, struct job *job);
