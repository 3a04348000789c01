/* A job that looks at a process through /proc, and so may hang. It runs on its user's threads. */
#pragma once

#include "daemon/capture/code/context.h"
#include "daemon/capture/code/file_finder.h"
#include "daemon/capture/user_pools.h"

/* What all errands share. */
struct errands {
	const struct code_context *context;
	struct user_pools *pools;
};

struct errand {
	struct job job;
	const struct errands *errands;
	struct target target;
};

void errands_init(struct errands *errands, const struct code_context *context);
void errands_clear(struct errands *errands);

/* False when the user has too many waiting. */
bool errands_have_room(const struct errands *errands, uid_t uid);

/* @errand opens a block from g_malloc(). Its job's finish() ends with errand_free(). */
void errand_start(struct errand *errand);
void errand_free(struct errand *errand);
