/* The recent past of every thread, as a queue of blocks bounded by age and size. */
#pragma once

#include "daemon/capture/clock.h"
#include "daemon/capture/timeline/block.h"

#define TIMELINE_RETENTION_NS (NS_PER_S * 15 * 60)

struct timeline;

struct timeline *timeline_new(size_t max_bytes, uint64_t now_ns);
void timeline_set_max_bytes(struct timeline *timeline, size_t max_bytes);
void timeline_free(struct timeline *timeline);

/* @scene may be NULL. */
void timeline_add(struct timeline *timeline, struct moment *moment, struct thread *thread,
		  const struct scene *scene);

/* The block to add to, with room for @n_scenes that have @n_sites in all. */
struct block *timeline_reserve(struct timeline *timeline, size_t n_sites, size_t n_scenes);

/* Fills in @moment's indexes without logging it, and returns the block that they are of. */
struct block *timeline_intern(struct timeline *timeline, struct moment *moment,
			      struct thread *thread, const struct scene *scene);

/*
 * Drops the oldest blocks. @other_bytes is the size of the sites and identities, most of which only
 * blocks keep alive. Returns whether a block had to go before its time.
 */
bool timeline_maintain(struct timeline *timeline, uint64_t now_ns, size_t other_bytes);

/*
 * Drops the oldest blocks that end before @keep_ns, until @bytes are freed. Returns their number.
 */
unsigned int timeline_shed(struct timeline *timeline, uint64_t keep_ns, size_t bytes);

/* It is complete from this time on. */
uint64_t timeline_since_ns(const struct timeline *timeline);
void timeline_set_since(struct timeline *timeline, uint64_t since_ns);
size_t timeline_bytes(const struct timeline *timeline);

/* The struct block_view of each block that reaches past @since_ns. Free it on the capture thread.
 */
GArray *timeline_view(struct timeline *timeline, uint64_t since_ns);
