#include "daemon/profile/binary.h"

#include "daemon/profile/sheets.h"
#include "symbolizer/cursor.h"

/* As in PNG's, the first byte is not text and the last shows a change of line endings. */
static const uint8_t magic[] = {0x89, 'p', 'r', 'o', 'f', 'd', '\r', '\n'};

#define BINARY_VERSION 1
#define DIGEST_BYTES 32

/* The sheets that make up a struct profile_info. */
static const struct table_layout info_layouts[] = {
	{"info",
	 sizeof(struct profile_info),
	 0,
	 {FIELD(struct profile_info, since_unix_ns, FIELD_I64),
	  FIELD(struct profile_info, until_unix_ns, FIELD_I64),
	  FIELD(struct profile_info, counts_only, FIELD_BOOL),
	  FIELD(struct profile_info, kernel_hidden, FIELD_BOOL),
	  FIELD(struct profile_info, n_cpus, FIELD_U32),
	  FIELD(struct profile_info, exported_with, FIELD_STRING),
	  FIELD(struct profile_info, exported_states, FIELD_U32)}},
	{"quality",
	 sizeof(struct profile_quality),
	 0,
	 {FIELD(struct profile_quality, samples, FIELD_U64),
	  FIELD(struct profile_quality, lost, FIELD_U64),
	  FIELD(struct profile_quality, truncated, FIELD_U64),
	  FIELD(struct profile_quality, unnamed, FIELD_U64),
	  FIELD(struct profile_quality, cpu_hz, FIELD_DOUBLE),
	  FIELD(struct profile_quality, sweep_hz, FIELD_DOUBLE)}},
	{"truncated_by", sizeof(uint64_t), 0, {{"samples", 0, FIELD_U64}}},
	{"axes",
	 sizeof(struct profile_axis),
	 0,
	 {FIELD(struct profile_axis, since_unix_ns, FIELD_I64),
	  FIELD(struct profile_axis, until_unix_ns, FIELD_I64),
	  FIELD(struct profile_axis, n_buckets, FIELD_U32)}},
};

/* Where in the info the rows of each go. Later ones lie within earlier ones. */
static const struct {
	size_t offset;
	uint32_t count;
} info_places[G_N_ELEMENTS(info_layouts)] = {
	{0, 1},
	{offsetof(struct profile_info, quality), 1},
	{offsetof(struct profile_info, quality.truncated_by), N_TRUNCATIONS},
	{offsetof(struct profile_info, axes), N_SERIES},
};

static void digest_compute(const void *bytes, size_t size, uint8_t digest[DIGEST_BYTES])
{
	g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
	size_t digest_size = DIGEST_BYTES;

	g_checksum_update(checksum, bytes, size);
	g_checksum_get_digest(checksum, digest, &digest_size);
}

GBytes *profile_to_binary(const struct profile *profile)
{
	const char *info = (const char *)profile_get_info(profile);
	struct sheet_writer *writer = sheet_writer_new();
	struct tables tables = profile_tables(profile);
	uint32_t version = GUINT32_TO_LE(BINARY_VERSION);
	uint8_t digest[DIGEST_BYTES];
	size_t size;

	for (size_t i = 0; i < G_N_ELEMENTS(info_layouts); i++)
		sheet_writer_add(writer, &info_layouts[i], info + info_places[i].offset,
				 info_places[i].count);
	for (enum table_id id = 0; id < N_TABLES; id++) {
		uint32_t first = table_layout(id)->n_implied;

		if (tables.counts[id] > first)
			sheet_writer_add(writer, table_layout(id), tables_row(&tables, id, first),
					 tables.counts[id] - first);
	}

	g_autoptr(GBytes) sheets = sheet_writer_finish(writer);
	const uint8_t *body = g_bytes_get_data(sheets, &size);
	GByteArray *out = g_byte_array_new();

	digest_compute(body, size, digest);
	g_byte_array_append(out, magic, sizeof(magic));
	g_byte_array_append(out, (const uint8_t *)&version, sizeof(version));
	g_byte_array_append(out, digest, sizeof(digest));
	g_byte_array_append(out, body, size);
	return g_byte_array_free_to_bytes(out);
}

bool profile_is_binary(const void *bytes, size_t size)
{
	return size >= sizeof(magic) && memcmp(bytes, magic, sizeof(magic)) == 0;
}

static bool info_read(const struct sheet_reader *reader, struct profile_info *info, GError **error)
{
	for (size_t i = 0; i < G_N_ELEMENTS(info_layouts); i++) {
		g_autoptr(GArray) rows = sheet_rows_new(&info_layouts[i]);

		if (!sheet_reader_read(reader, &info_layouts[i], rows, error))
			return false;
		if (rows->len)
			memcpy((char *)info + info_places[i].offset, rows->data,
			       MIN(rows->len, info_places[i].count) * info_layouts[i].row_size);
	}
	return true;
}

static struct profile *body_read(struct cursor body, GError **error)
{
	g_autoptr(GBytes) bytes = g_bytes_new_static(body.next, body.left);
	g_autoptr(sheet_reader_t) reader = sheet_reader_new(bytes, error);
	g_autoptr(GPtrArray) arrays = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
	struct profile_info info = {0};
	struct tables tables;

	if (!reader || !info_read(reader, &info, error))
		return NULL;
	for (enum table_id id = 0; id < N_TABLES; id++) {
		GArray *rows = sheet_rows_new(table_layout(id));

		g_ptr_array_add(arrays, rows);
		if (!sheet_reader_read(reader, table_layout(id), rows, error))
			return NULL;
		tables.rows[id] = rows->data;
		tables.counts[id] = rows->len;
	}
	return profile_from_tables(&tables, &info, error);
}

struct profile *profile_from_binary(const void *bytes, size_t size, GError **error)
{
	struct cursor cursor = cursor_at(cursor_over(bytes, size), sizeof(magic));
	uint32_t version = cursor_u32(&cursor);
	const void *expected = cursor_take(&cursor, DIGEST_BYTES);
	uint8_t digest[DIGEST_BYTES];

	if (profile_is_binary(bytes, size) && version > BINARY_VERSION) {
		g_set_error(
			error, PROFILE_ERROR, PROFILE_ERROR_INVALID,
			"the profile has format %u, and this program reads up to %d; upgrade it",
			version, BINARY_VERSION);
		return NULL;
	}
	digest_compute(cursor.next, cursor.left, digest);
	if (!profile_is_binary(bytes, size) || !expected ||
	    memcmp(digest, expected, DIGEST_BYTES) != 0) {
		g_set_error(error, PROFILE_ERROR, PROFILE_ERROR_INVALID,
			    "the profile is damaged or cut short; copy or export it again");
		return NULL;
	}

	struct profile *profile = body_read(cursor, error);

	if (!profile)
		g_prefix_error(error, "malformed profile: ");
	return profile;
}
