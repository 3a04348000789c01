#include "symbolizer/worker/range_index.h"

#include "symbolizer/pages.h"

#include <stdbool.h>

GArray *range_index_new(void)
{
	return g_array_new(false, false, sizeof(struct range));
}

void range_index_add(GArray *index, uint64_t low, uint64_t high, uint32_t value)
{
	struct range range = {.low = low, .high = high, .value = value};

	if (low < high)
		g_array_append_val(index, range);
}

static int compare_ranges(const void *left, const void *right)
{
	const struct range *a = left;
	const struct range *b = right;

	if (a->low != b->low)
		return a->low < b->low ? -1 : 1;
	return (a->high < b->high) - (a->high > b->high);
}

static const struct range *range_at(const GArray *index, uint32_t position)
{
	return position ? &g_array_index(index, struct range, position - 1) : NULL;
}

static uint32_t first_containing(const GArray *index, uint32_t position, uint64_t addr)
{
	while (position && range_at(index, position)->high <= addr)
		position = range_at(index, position)->outer;
	return position;
}

void range_index_seal(GArray *index)
{
	g_array_sort(index, compare_ranges);
	for (guint i = 0; i < index->len; i++) {
		struct range *range = &g_array_index(index, struct range, i);

		range->outer = first_containing(index, i, range->low);
	}
	pages_release_spare(index->data, index->len * sizeof(struct range));
}

GArray range_index_part(const GArray *all, uint32_t first, uint32_t count)
{
	return (GArray){count ? (char *)&g_array_index(all, struct range, first) : NULL, count};
}

static uint32_t count_starting_by(const GArray *index, uint64_t addr)
{
	uint32_t low = 0;
	uint32_t high = index->len;

	while (low < high) {
		uint32_t middle = low + (high - low) / 2;

		if (g_array_index(index, struct range, middle).low <= addr)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

const struct range *range_index_floor(const GArray *index, uint64_t addr)
{
	return range_at(index, count_starting_by(index, addr));
}

const struct range *range_index_find(const GArray *index, uint64_t addr)
{
	return range_at(index, first_containing(index, count_starting_by(index, addr), addr));
}

const struct range *range_index_next(const GArray *index, const struct range *range, uint64_t addr)
{
	return range_at(index, first_containing(index, range->outer, addr));
}
