/* Address ranges that may nest or overlap, each with a value. Add them all, seal, then search. */
#pragma once

#include <glib.h>
#include <stdint.h>

struct range {
	uint64_t low;
	uint64_t high; /* exclusive */
	uint32_t value;
	uint32_t outer; /* one more than the index of the last range still open at @low; or 0 */
};

/* An array of struct range; by @low once sealed. */
GArray *range_index_new(void);
void range_index_add(GArray *index, uint64_t low, uint64_t high, uint32_t value);
void range_index_seal(GArray *index);

/* One of several sealed indexes that lie end to end in @all. It is only to be searched. */
GArray range_index_part(const GArray *all, uint32_t first, uint32_t count);

/* The last range to start at or before @addr, whether or not it reaches that far. */
const struct range *range_index_floor(const GArray *index, uint64_t addr);

/* The ranges that contain @addr, from the last to start to the first. */
const struct range *range_index_find(const GArray *index, uint64_t addr);
const struct range *range_index_next(const GArray *index, const struct range *range, uint64_t addr);
