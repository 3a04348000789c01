/* The rows of `stacks` and `frames` that a batch needs. */
#pragma once

#include "client/fleet/batch.h"

struct batch_names;

/* Appends to @batch, whose `time` is @time. All of these must outlive it. */
struct batch_names *batch_names_new(struct batch *batch, const struct profile *profile,
				    uint64_t source, uint32_t time, struct sent_names *sent);
void batch_names_free(struct batch_names *names);

/* The ID, never 0, of @entry's stack, state, truncation and wait, in a thread of these names. */
uint64_t batch_names_add(struct batch_names *names, const char *comm, const char *thread,
			 const struct profile_entry *entry);
