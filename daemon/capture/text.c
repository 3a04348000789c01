#include "daemon/capture/text.h"

#include <stdatomic.h>
#include <stddef.h>

/* The header, the allocator's own, and a slot in the table. */
#define OVERHEAD_BYTES 48

struct texts {
	GMutex lock;
	GHashTable *all;
	size_t bytes;
};

struct entry {
	struct texts *texts;
	atomic_uint refs; /* reaches zero only under the lock */
	char string[];
};

static struct entry *entry_of(text_t *text)
{
	return (struct entry *)(text - offsetof(struct entry, string));
}

struct texts *texts_new(void)
{
	struct texts *texts = g_new0(struct texts, 1);

	g_mutex_init(&texts->lock);
	texts->all = g_hash_table_new(g_str_hash, g_str_equal);
	return texts;
}

void texts_free(struct texts *texts)
{
	if (!texts)
		return;
	g_hash_table_unref(texts->all);
	g_mutex_clear(&texts->lock);
	g_free(texts);
}

size_t texts_bytes(struct texts *texts)
{
	g_mutex_lock(&texts->lock);

	size_t bytes = texts->bytes;

	g_mutex_unlock(&texts->lock);
	return bytes;
}

text_t *text_intern(struct texts *texts, const char *string)
{
	if (!string)
		return NULL;
	g_mutex_lock(&texts->lock);

	text_t *text = text_ref(g_hash_table_lookup(texts->all, string));

	if (!text) {
		size_t size = strlen(string) + 1;
		struct entry *entry = g_malloc(sizeof(*entry) + size);

		entry->texts = texts;
		entry->refs = 1;
		text = memcpy(entry->string, string, size);
		g_hash_table_add(texts->all, text);
		texts->bytes += size + OVERHEAD_BYTES;
	}
	g_mutex_unlock(&texts->lock);
	return text;
}

text_t *text_ref(text_t *text)
{
	if (text)
		entry_of(text)->refs++;
	return text;
}

void text_unref(text_t *text)
{
	if (!text)
		return;

	struct entry *entry = entry_of(text);
	struct texts *texts = entry->texts;

	g_mutex_lock(&texts->lock);
	if (--entry->refs == 0) {
		g_hash_table_remove(texts->all, text);
		texts->bytes -= strlen(text) + 1 + OVERHEAD_BYTES;
		g_free(entry);
	}
	g_mutex_unlock(&texts->lock);
}

void text_assign(text_t **slot, text_t *text)
{
	text_t *old = *slot;

	if (old == text)
		return;
	*slot = text_ref(text);
	text_unref(old);
}
