#include "daemon/profile/row_index.h"

#include <glib.h>
#include <string.h>

#define MIN_SLOTS 16

void row_index_clear(struct row_index *index)
{
	g_free(index->slots);
	*index = (struct row_index){0};
}

void row_index_reserve(struct row_index *index, uint32_t n_rows)
{
	if (n_rows <= row_index_capacity(index))
		return;

	struct row_index grown = {NULL, MAX(index->n_slots, MIN_SLOTS), index->n_rows};

	g_assert(n_rows <= UINT32_MAX / 4);
	while (row_index_capacity(&grown) < n_rows)
		grown.n_slots *= 2;
	grown.slots = g_new(struct row_slot, grown.n_slots);
	/* A fresh page that is read before it is written faults twice, so calloc would be slower.
	 */
	explicit_bzero(grown.slots, grown.n_slots * sizeof(*grown.slots));
	for (uint32_t i = 0; i < index->n_slots; i++) {
		uint32_t at = index->slots[i].hash;

		if (!index->slots[i].number)
			continue;
		while (grown.slots[at & (grown.n_slots - 1)].number)
			at++;
		grown.slots[at & (grown.n_slots - 1)] = index->slots[i];
	}
	g_free(index->slots);
	*index = grown;
}
