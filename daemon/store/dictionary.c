#include "daemon/store/dictionary.h"

#include "daemon/profile/lanes.h"

#define MIN_BYTES_FOR_LANES ((size_t)512 << 10)

/* What a row takes in a profile, with its share of the index and its strings. */
static const size_t row_bytes[N_NAME_TABLES] = {
	[TABLE_MODULES] = 256, [TABLE_FUNCTIONS] = 192, [TABLE_FRAMES] = 144,
	[TABLE_STACKS] = 36,   [TABLE_LOCKS] = 160,
};

/* Each step is shared between lanes, and ends the dictionary before the first chunk that fails. */
struct decoding {
	struct dictionary *dictionary;
	GPtrArray *frames; /* the chunks as they are stored */
	size_t n_bytes;
	uint32_t n_chunks;
	uint32_t *ends[N_NAME_TABLES]; /* a table's length after so many chunks */
	uint32_t n_sound[N_NAME_TABLES];
};

static void decoding_fetch(struct decoding *decoding, struct database *database)
{
	struct dictionary_key key = decoding->dictionary->key;
	g_autoptr(sqlite3_stmt) chunks = database_prepare(
		database,
		"SELECT data FROM names WHERE tier = ?1 AND dictionary = ?2 ORDER BY rowid",
		key.tier, key.born_ns);

	while (database_step(database, chunks)) {
		const void *frame = sqlite3_column_blob(chunks, 0);
		size_t size = sqlite3_column_bytes(chunks, 0);

		g_ptr_array_add(decoding->frames, g_bytes_new(frame, size));
		decoding->n_bytes += size;
	}
	decoding->n_chunks = decoding->frames->len;
}

static void inflate_chunk(void *data, uint32_t chunk, G_GNUC_UNUSED unsigned int lane)
{
	struct decoding *decoding = data;

	decoding->dictionary->chunks->pdata[chunk] = blob_inflate(decoding->frames->pdata[chunk]);
}

static void decode_table(void *data, uint32_t id, G_GNUC_UNUSED unsigned int lane)
{
	struct decoding *decoding = data;
	void **chunks = decoding->dictionary->chunks->pdata;
	GArray *rows = decoding->dictionary->rows[id];
	uint32_t count = 0;

	decoding->ends[id][0] = rows->len;
	while (count < decoding->n_chunks && chunks[count] &&
	       sheet_reader_read(chunks[count], table_layout(id), rows, NULL))
		decoding->ends[id][++count] = rows->len;
	decoding->dictionary->tables.rows[id] = rows->data;
	decoding->n_sound[id] = count;
}

static void decoding_count_rows(const struct decoding *decoding, uint32_t n_chunks,
				struct tables *tables)
{
	for (enum table_id id = 0; id < N_NAME_TABLES; id++)
		tables->counts[id] = decoding->ends[id][n_chunks];
}

static void check_table(void *data, uint32_t id, G_GNUC_UNUSED unsigned int lane)
{
	struct decoding *decoding = data;
	struct tables tables = decoding->dictionary->tables;
	uint32_t count = 0;

	for (; count < decoding->n_chunks; count++) {
		decoding_count_rows(decoding, count + 1, &tables);
		if (!tables_check(&tables, id, decoding->ends[id][count], NULL))
			break;
	}
	decoding->n_sound[id] = count;
}

static void decoding_step(struct decoding *decoding, uint32_t n_tasks, lane_task_fn *task)
{
	for (enum table_id id = 0; id < N_NAME_TABLES; id++)
		decoding->n_sound[id] = decoding->n_chunks;
	lanes_run(n_tasks, task, decoding, decoding->n_bytes >= MIN_BYTES_FOR_LANES);
	for (enum table_id id = 0; id < N_NAME_TABLES; id++)
		decoding->n_chunks = MIN(decoding->n_chunks, decoding->n_sound[id]);
}

void dictionary_reload(struct dictionary *dictionary, struct database *database,
		       struct dictionary_key key)
{
	struct decoding decoding = {dictionary,
				    g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref)};

	dictionary->key = key;
	g_ptr_array_set_size(dictionary->chunks, 0);
	decoding_fetch(&decoding, database);
	g_ptr_array_set_size(dictionary->chunks, (int)decoding.n_chunks);
	for (enum table_id id = 0; id < N_NAME_TABLES; id++) {
		g_array_set_size(dictionary->rows[id], table_layout(id)->n_implied);
		decoding.ends[id] = g_new0(uint32_t, decoding.n_chunks + 1);
	}
	decoding_step(&decoding, decoding.n_chunks, inflate_chunk);
	g_ptr_array_unref(decoding.frames);
	decoding_step(&decoding, N_NAME_TABLES, decode_table);
	decoding_step(&decoding, N_NAME_TABLES, check_table);
	decoding_count_rows(&decoding, decoding.n_chunks, &dictionary->tables);
	dictionary->cut_short = decoding.n_chunks < dictionary->chunks->len;
	for (enum table_id id = 0; id < N_NAME_TABLES; id++)
		g_free(decoding.ends[id]);
}

struct dictionary *dictionary_load(struct database *database, struct dictionary_key key)
{
	struct dictionary *dictionary = g_new0(struct dictionary, 1);

	dictionary->chunks = g_ptr_array_new_with_free_func((GDestroyNotify)sheet_reader_free);
	for (enum table_id id = 0; id < N_NAME_TABLES; id++)
		dictionary->rows[id] = table_rows_new(table_layout(id));
	dictionary_reload(dictionary, database, key);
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
