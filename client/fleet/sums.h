/* The time of each distinct stack over all hosts, which ClickHouse adds up, and its names. */
#pragma once

#include "client/fleet/census.h"

struct stack_sum {
	uint64_t id;
	const char *unit; /* NULL unless units are kept apart */
	uint64_t samples;
	uint64_t ns;
};

/* What an id stands for. */
struct named_stack {
	uint64_t id;
	const char *comm;
	const char *thread;
	struct profile_entry entry; /* without thread, samples and time */
	uint32_t first_frame;	    /* among the ids that were read */
	uint32_t n_frames;
	bool lacks_frames;
};

struct sums {
	struct profile *profile; /* has the stacks and locks, and no threads yet */
	GArray *stacks; /* of struct stack_sum, by id; the heaviest if there are too many */
	GHashTable *names;
	GStringChunk *strings;
};

struct sums *sums_gather(const struct question *question, const struct census *census,
			 GError **error);
void sums_free(struct sums *sums);
typedef struct sums sums_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sums_t, sums_free)

/* NULL if the store lacks it, or one of its frames. */
const struct named_stack *sums_find(const struct sums *sums, uint64_t id);
