#include "symbolizer/worker/module_cache.h"

enum {
	MAX_MODULES = 512,
	DIGESTING_US = 1000000, /* after so long, the others wait for the next trim */
	RESTING_SHARE = 4, /* of the memory limit, as a divisor: for all but the module in use */
};

struct entry {
	uint64_t id;
	gint64 used_us;
	struct module *module;
};

struct module_cache {
	GQueue entries; /* the most recently used first */
	size_t max_resting_bytes;
};

static void entry_free(void *data)
{
	struct entry *entry = data;

	if (!entry)
		return;
	module_free(entry->module);
	g_free(entry);
}

struct module_cache *module_cache_new(size_t memory_limit_bytes)
{
	struct module_cache *cache = g_new0(struct module_cache, 1);

	cache->max_resting_bytes = memory_limit_bytes / RESTING_SHARE;
	return cache;
}

void module_cache_free(struct module_cache *cache)
{
	if (!cache)
		return;
	g_queue_clear_full(&cache->entries, entry_free);
	g_free(cache);
}

static struct entry *take_entry(struct module_cache *cache, uint64_t id)
{
	for (GList *link = cache->entries.head; link; link = link->next) {
		struct entry *entry = link->data;

		if (entry->id == id) {
			g_queue_delete_link(&cache->entries, link);
			return entry;
		}
	}
	return NULL;
}

/* One large module does not take the smaller and older ones with it. */
static void make_room(struct module_cache *cache)
{
	size_t kept_bytes = 0;
	unsigned int n_kept = 0;

	for (GList *link = cache->entries.head, *next; link; link = next) {
		struct entry *entry = link->data;
		size_t bytes = module_bytes(entry->module);

		next = link->next;
		if (n_kept + 1 < MAX_MODULES && kept_bytes + bytes <= cache->max_resting_bytes) {
			kept_bytes += bytes;
			n_kept++;
		} else {
			g_queue_delete_link(&cache->entries, link);
			entry_free(entry);
		}
	}
}

struct module *module_cache_get(struct module_cache *cache, uint64_t id, int fd,
				const struct module_options *options, GError **error)
{
	struct entry *entry = take_entry(cache, id);

	make_room(cache);
	if (!entry) {
		struct module *module = module_open(fd, options, error);

		if (!module)
			return NULL;
		entry = g_new(struct entry, 1);
		*entry = (struct entry){.id = id, .module = module};
	}
	entry->used_us = g_get_monotonic_time();
	g_queue_push_head(&cache->entries, entry);
	return entry->module;
}

void module_cache_forget(struct module_cache *cache, uint64_t id)
{
	entry_free(take_entry(cache, id));
}

unsigned int module_cache_trim(struct module_cache *cache, unsigned int idle_ms)
{
	gint64 cutoff_us = g_get_monotonic_time() - idle_ms * G_TIME_SPAN_MILLISECOND;
	const struct entry *oldest;

	while ((oldest = g_queue_peek_tail(&cache->entries)) && oldest->used_us <= cutoff_us)
		entry_free(g_queue_pop_tail(&cache->entries));
	return cache->entries.length;
}

void module_cache_digest(struct module_cache *cache)
{
	gint64 deadline_us = g_get_monotonic_time() + DIGESTING_US;

	for (GList *link = cache->entries.head; link && g_get_monotonic_time() < deadline_us;
	     link = link->next)
		module_digest(((struct entry *)link->data)->module);
}
