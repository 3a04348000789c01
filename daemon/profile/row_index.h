/*
 * Finds the rows of an array by their hash. A query looks up millions of rows, and a GHashTable
 * would need a copy of each key and three misses of the cache to reach it. Here a slot is a hash
 * and a row's number, and the caller compares the row itself.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct row_slot {
	uint32_t hash;
	uint32_t number; /* the row's position plus one; 0 in a free slot */
};

/* All zeros is an empty index. */
struct row_index {
	struct row_slot *slots;
	uint32_t n_slots; /* a power of two */
	uint32_t n_rows;
};

typedef bool row_match_fn(const void *wanted, uint32_t position);

void row_index_clear(struct row_index *index);

/* Makes room for @n_rows in all. */
void row_index_reserve(struct row_index *index, uint32_t n_rows);

static inline uint32_t row_index_capacity(const struct row_index *index)
{
	return index->n_slots / 4 * 3;
}

/* The position of the row that @matches. If none does, it notes and returns @next. */
__attribute__((always_inline)) static inline uint32_t
row_index_intern(struct row_index *index, uint32_t hash, row_match_fn *matches, const void *wanted,
		 uint32_t next)
{
	if (index->n_rows >= row_index_capacity(index))
		row_index_reserve(index, index->n_rows + 1);
	for (uint32_t at = hash;; at++) {
		struct row_slot *slot = &index->slots[at & (index->n_slots - 1)];

		if (!slot->number) {
			*slot = (struct row_slot){hash, next + 1};
			index->n_rows++;
			return next;
		}
		if (slot->hash == hash && matches(wanted, slot->number - 1))
			return slot->number - 1;
	}
}

/* These two are for prefetching, and need an index that has slots. */
static inline const struct row_slot *row_index_home(const struct row_index *index, uint32_t hash)
{
	return &index->slots[hash & (index->n_slots - 1)];
}

/* The first slot with @hash, or else a free one. */
static inline const struct row_slot *row_index_guess(const struct row_index *index, uint32_t hash)
{
	uint32_t at = hash;

	while (row_index_home(index, at)->number && row_index_home(index, at)->hash != hash)
		at++;
	return row_index_home(index, at);
}
