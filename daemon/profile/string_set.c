#include "daemon/profile/string_set.h"

#include "daemon/profile/hash.h"
#include "daemon/profile/row_index.h"

#include <glib.h>
#include <string.h>

#define CHUNK_BYTES 16384
#define N_RECENT 256

struct string_set {
	GStringChunk *chunk;
	GPtrArray *strings;
	struct row_index index;
	const char *recent[N_RECENT]; /* by the address that was asked about, as a guess */
};

struct search {
	void *const *strings;
	const char *text;
};

struct string_set *string_set_new(void)
{
	struct string_set *set = g_new0(struct string_set, 1);

	set->chunk = g_string_chunk_new(CHUNK_BYTES);
	set->strings = g_ptr_array_new();
	row_index_reserve(&set->index, 1);
	return set;
}

void string_set_free(struct string_set *set)
{
	if (!set)
		return;
	g_string_chunk_free(set->chunk);
	g_ptr_array_unref(set->strings);
	row_index_clear(&set->index);
	g_free(set);
}

static uint32_t text_hash(const char *text, size_t length)
{
	uint64_t hash = length, word = 0;

	for (; length >= sizeof(word); length -= sizeof(word), text += sizeof(word)) {
		memcpy(&word, text, sizeof(word));
		hash = (hash ^ (hash >> 32) ^ word) * HASH_MULTIPLIER;
	}
	for (word = 0; length > 0; length--)
		word = word << 8 | (uint8_t)*text++;
	return hash_word(hash ^ (hash >> 32) ^ word);
}

static bool search_matches(const void *data, uint32_t position)
{
	const struct search *search = data;

	return strcmp(search->strings[position], search->text) == 0;
}

static const char *string_set_add(struct string_set *set, const char *valid, uint32_t hash)
{
	struct search search = {set->strings->pdata, valid};
	uint32_t position =
		row_index_intern(&set->index, hash, search_matches, &search, set->strings->len);

	if (position == set->strings->len)
		g_ptr_array_add(set->strings, g_string_chunk_insert(set->chunk, valid));
	return set->strings->pdata[position];
}

static const char *string_set_search(struct string_set *set, const char *text)
{
	size_t length = strlen(text);
	uint32_t hash = text_hash(text, length);
	uint32_t likely = row_index_guess(&set->index, hash)->number;

	if (likely && strcmp(set->strings->pdata[likely - 1], text) == 0)
		return set->strings->pdata[likely - 1];
	if (g_utf8_validate_len(text, length, NULL))
		return string_set_add(set, text, hash);

	g_autofree char *repaired = g_utf8_make_valid(text, -1);

	return string_set_add(set, repaired, text_hash(repaired, strlen(repaired)));
}

const char *string_set_intern(struct string_set *set, const char *text)
{
	const char **recent = &set->recent[hash_word((uintptr_t)text) % N_RECENT];

	if (!*recent || strcmp(*recent, text) != 0)
		*recent = string_set_search(set, text);
	return *recent;
}
