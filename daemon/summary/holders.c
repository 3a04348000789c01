#include "daemon/summary/holders.h"

static GArray *holders_get_paths(struct holders *holders, uint32_t lock)
{
	GArray *paths = g_hash_table_lookup(holders->by_lock, GUINT_TO_POINTER(lock));

	if (!paths) {
		paths = g_array_new(false, false, sizeof(struct holder_path));
		g_hash_table_insert(holders->by_lock, GUINT_TO_POINTER(lock), paths);
	}
	return paths;
}

/* @positions maps a lock and a path to the path's place among that lock's, plus one. */
static void holders_add(struct holders *holders, GHashTable *positions,
			const struct profile_holding *holding)
{
	const struct view *view = holders->view;
	struct profile_entry entry = {.stack = holding->stack, .state = holding->state};
	void *key =
		(void *)hash_mix(view->path_hashes[view_sample(view, &entry).leaf] + holding->lock);
	GArray *paths = holders_get_paths(holders, holding->lock);
	guint position = GPOINTER_TO_UINT(g_hash_table_lookup(positions, key));

	if (!position || position > paths->len) {
		g_array_append_vals(paths, &(struct holder_path){holding, entry}, 1);
		position = paths->len;
		g_hash_table_insert(positions, key, GUINT_TO_POINTER(position));
	}

	struct holder_path *path = &g_array_index(paths, struct holder_path, position - 1);

	path->several_threads |= path->heaviest->tid != holding->tid;
	path->entry.samples += holding->samples;
	path->entry.ns += holding->ns;
	path->times.weights[holding->state] += holding->ns;
	if (holding->ns > path->heaviest->ns) {
		path->heaviest = holding;
		path->entry.stack = holding->stack;
		path->entry.state = holding->state;
	}
}

static int compare_paths(const void *left, const void *right)
{
	return compare_descending(((const struct holder_path *)left)->entry.ns,
				  ((const struct holder_path *)right)->entry.ns);
}

static void rank_paths(void *lock G_GNUC_UNUSED, void *value, void *unused G_GNUC_UNUSED)
{
	GArray *array = value;
	struct holder_path *paths = (struct holder_path *)array->data;
	uint64_t total_ns = 0;

	g_array_sort(array, compare_paths);
	for (guint i = 0; i < array->len; i++)
		total_ns += paths[i].entry.ns;
	for (guint i = 0; i < array->len; i++) {
		const struct profile_entry *entry = &paths[i].entry;

		paths[i].percent = percent_of(entry->ns, total_ns);
		paths[i].several_states = paths[i].times.weights[entry->state] < entry->ns / 10 * 9;
	}
}

void holders_init(struct holders *holders, const struct view *view)
{
	g_autoptr(GHashTable) positions = g_hash_table_new(NULL, NULL);
	uint32_t count;
	const struct profile_holding *holdings = profile_holdings(view->profile, &count);

	holders->view = view;
	holders->by_lock = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
	for (uint32_t i = 0; i < count; i++)
		holders_add(holders, positions, &holdings[i]);
	g_hash_table_foreach(holders->by_lock, rank_paths, NULL);
}

void holders_clear(struct holders *holders)
{
	g_hash_table_unref(holders->by_lock);
}

const struct holder_path *holders_find(const struct holders *holders, uint32_t lock,
				       uint32_t *count)
{
	const GArray *paths = g_hash_table_lookup(holders->by_lock, GUINT_TO_POINTER(lock));

	*count = paths ? paths->len : 0;
	return paths ? (const struct holder_path *)paths->data : NULL;
}
