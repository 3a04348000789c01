#include "symbolizer/trust.h"

#include <glib.h>

enum {
	MAX_SUSPECTS = 1024,
	SUSPICION_SECONDS = 600, /* the file may only have met a starved machine */
};

struct suspect {
	uint64_t file_id;
	enum trust trust;
	gint64 until_us;
};

struct trust_table {
	GHashTable *by_id; /* emptied when full */
};

struct trust_table *trust_table_new(void)
{
	struct trust_table *table = g_new(struct trust_table, 1);

	table->by_id = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
	return table;
}

void trust_table_free(struct trust_table *table)
{
	if (!table)
		return;
	g_hash_table_unref(table->by_id);
	g_free(table);
}

enum trust trust_get(const struct trust_table *table, uint64_t file_id)
{
	const struct suspect *suspect = g_hash_table_lookup(table->by_id, &file_id);

	return suspect && g_get_monotonic_time() < suspect->until_us ? suspect->trust : TRUST_ALL;
}

void trust_lower(struct trust_table *table, uint64_t file_id)
{
	struct suspect suspect = {file_id, trust_get(table, file_id) + 1,
				  g_get_monotonic_time() + SUSPICION_SECONDS * G_TIME_SPAN_SECOND};

	if (g_hash_table_size(table->by_id) >= MAX_SUSPECTS)
		g_hash_table_remove_all(table->by_id);
	g_hash_table_add(table->by_id, g_memdup2(&suspect, sizeof(suspect)));
}

bool trust_was_lowered(const struct trust_table *table, uint64_t file_id)
{
	return g_hash_table_contains(table->by_id, &file_id);
}

void trust_forget(struct trust_table *table, uint64_t file_id)
{
	g_hash_table_remove(table->by_id, &file_id);
}
