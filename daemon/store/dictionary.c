#include "daemon/store/dictionary.h"

#include "daemon/profile/lanes.h"

#define MIN_BYTES_FOR_LANES ((size_t)512 << 10)

/* What a row takes in a profile, with its share of the index and its strings. */
static const size_t row_bytes[N_NAME_TABLES] = {
	[TABLE_MODULES] = 256, [TABLE_FUNCTIONS] = 192, [TABLE_FRAMES] = 144,
	[TABLE_STACKS] = 36,   [TABLE_LOCKS] = 160,
};

struct decoding {
	struct dictionary *dictionary;
	GArray *ends[N_NAME_TABLES]; /* the table's length after each chunk that could be decoded */
};

/* Returns how many bytes they take in the store. */
static size_t dictionary_fetch_chunks(struct dictionary *dictionary, struct database *database)
{
	g_autoptr(sqlite3_stmt) chunks = database_prepare(
		database,
		"SELECT data FROM names WHERE tier = ?1 AND dictionary = ?2 ORDER BY rowid",
		dictionary->key.tier, dictionary->key.born_ns);
	size_t n_bytes = 0;

	while (!dictionary->cut_short && database_step(database, chunks)) {
		struct sheet_reader *chunk = blob_open(database, chunks, 0);

		if (chunk)
			g_ptr_array_add(dictionary->chunks, chunk);
		n_bytes += sqlite3_column_bytes(chunks, 0);
		dictionary->cut_short = database_forgive(database);
	}
	return n_bytes;
}

static void decode_table(void *data, uint32_t id, G_GNUC_UNUSED unsigned int lane)
{
	struct decoding *decoding = data;
	const GPtrArray *chunks = decoding->dictionary->chunks;
	GArray *rows = decoding->dictionary->rows[id];

	for (uint32_t i = 0;
	     i < chunks->len && sheet_reader_read(chunks->pdata[i], table_layout(id), rows, NULL);
	     i++)
		g_array_append_val(decoding->ends[id], rows->len);
}

/* Extends the dictionary's tables by the rows of one more chunk, if all of them are sound. */
static bool decoding_accept(const struct decoding *decoding, uint32_t chunk)
{
	struct tables *sound = &decoding->dictionary->tables, grown = *sound;

	for (enum table_id id = 0; id < N_NAME_TABLES; id++) {
		if (chunk >= decoding->ends[id]->len)
			return false;
		grown.counts[id] = g_array_index(decoding->ends[id], uint32_t, chunk);
		if (!tables_check(&grown, id, sound->counts[id], NULL))
			return false;
	}
	*sound = grown;
	return true;
}

struct dictionary *dictionary_load(struct database *database, struct dictionary_key key)
{
	struct dictionary *dictionary = g_new0(struct dictionary, 1);
	struct decoding decoding = {dictionary};
	uint32_t n_sound = 0;

	dictionary->key = key;
	dictionary->chunks = g_ptr_array_new_with_free_func((GDestroyNotify)sheet_reader_free);
	for (enum table_id id = 0; id < N_NAME_TABLES; id++) {
		dictionary->rows[id] = sheet_rows_new(table_layout(id));
		dictionary->tables.counts[id] = dictionary->rows[id]->len;
		decoding.ends[id] = g_array_new(false, false, sizeof(uint32_t));
	}

	size_t n_bytes = dictionary_fetch_chunks(dictionary, database);

	lanes_run(N_NAME_TABLES, decode_table, &decoding, n_bytes >= MIN_BYTES_FOR_LANES);
	for (enum table_id id = 0; id < N_NAME_TABLES; id++)
		dictionary->tables.rows[id] = dictionary->rows[id]->data;
	while (n_sound < dictionary->chunks->len && decoding_accept(&decoding, n_sound))
		n_sound++;
	dictionary->cut_short |= n_sound < dictionary->chunks->len;
	for (enum table_id id = 0; id < N_NAME_TABLES; id++)
		g_array_unref(decoding.ends[id]);
	return dictionary;
}

void dictionary_free(struct dictionary *dictionary)
{
	if (!dictionary)
		return;
	for (enum table_id id = 0; id < N_NAME_TABLES; id++)
		g_array_unref(dictionary->rows[id]);
	g_ptr_array_unref(dictionary->chunks);
	g_free(dictionary);
}

static size_t counts_bytes(const uint32_t *counts)
{
	size_t bytes = 0;

	for (enum table_id id = 0; id < N_NAME_TABLES; id++)
		bytes += counts[id] * row_bytes[id];
	return bytes;
}

static void draft_adopt(struct dictionary_draft *draft, struct dictionary_key key,
			struct profile *names)
{
	dictionary_draft_clear(draft);
	draft->key = key;
	draft->names = names;
	memcpy(draft->stored, profile_tables(names).counts, sizeof(draft->stored));
}

static void draft_load(struct dictionary_draft *draft, struct database *database,
		       struct dictionary_key key, size_t max_bytes)
{
	g_autoptr(dictionary_t) stored = dictionary_load(database, key);

	if (database->error || stored->cut_short || !stored->chunks->len ||
	    counts_bytes(stored->tables.counts) > max_bytes)
		return;

	struct profile *names = profile_from_tables(&stored->tables, NULL, NULL);

	if (names)
		draft_adopt(draft, key, names);
}

void dictionary_draft_open(struct dictionary_draft *draft, struct database *database,
			   struct dictionary_key fresh, size_t max_bytes, int64_t max_age_ns)
{
	g_autoptr(sqlite3_stmt) latest = database_prepare(
		database,
		"SELECT dictionary FROM windows WHERE tier = ?1 ORDER BY begin_ns DESC LIMIT 1",
		fresh.tier);
	bool exists = database_step(database, latest);
	struct dictionary_key key = {fresh.tier, exists ? sqlite3_column_int64(latest, 0) : 0};
	bool usable = exists && key.born_ns >= fresh.born_ns - max_age_ns;

	if (!usable || draft->key.born_ns != key.born_ns)
		dictionary_draft_clear(draft);
	if (usable && !draft->names)
		draft_load(draft, database, key, max_bytes);
	if (!draft->names || counts_bytes(draft->stored) > max_bytes)
		draft_adopt(draft, fresh, profile_new());
}

void dictionary_draft_store(struct dictionary_draft *draft, struct database *database)
{
	struct tables tables = profile_tables(draft->names);

	if (memcmp(draft->stored, tables.counts, sizeof(draft->stored)) == 0)
		return;

	struct sheet_writer *writer = sheet_writer_new();
	sqlite3_stmt *insert = database_prepare(
		database, "INSERT INTO names (tier, dictionary, data) VALUES (?1, ?2, ?3)",
		draft->key.tier, draft->key.born_ns);

	for (enum table_id id = 0; id < N_NAME_TABLES; id++) {
		if (tables.counts[id] > draft->stored[id])
			sheet_writer_add(writer, table_layout(id),
					 tables_row(&tables, id, draft->stored[id]),
					 tables.counts[id] - draft->stored[id]);
		draft->stored[id] = tables.counts[id];
	}
	blob_bind(database, insert, 3, writer);
	database_finish(database, insert);
}

void dictionary_draft_clear(struct dictionary_draft *draft)
{
	profile_free(draft->names);
	*draft = (struct dictionary_draft){0};
}

/* Windows leave a tier oldest first, so the dictionary of its first window is the oldest in use. */
void dictionaries_collect(struct database *database)
{
	for (int64_t tier = 0; tier < N_TIERS; tier++)
		database_run(
			database,
			"DELETE FROM names WHERE tier = ?1 AND dictionary < coalesce((SELECT "
			"dictionary FROM windows WHERE tier = ?1 ORDER BY begin_ns LIMIT 1), ?2)",
			tier, INT64_MAX);
}
