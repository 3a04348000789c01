/* Each user has threads of their own, so that a file system which hangs holds up only them. */
#pragma once

#include <glib.h>
#include <sys/types.h>

struct user_pools;

struct user_pools *user_pools_new(int threads_per_user);
void user_pools_free(struct user_pools *pools);

/* A user's pool exists while something holds it. */
void user_pools_hold(struct user_pools *pools, uid_t uid);
void user_pools_release(struct user_pools *pools, uid_t uid);
unsigned int user_pools_count_holds(const struct user_pools *pools, uid_t uid);

/* For job_start(). The pool must be held. */
GThreadPool *user_pools_get(const struct user_pools *pools, uid_t uid);
