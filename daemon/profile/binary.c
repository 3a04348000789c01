#include "daemon/profile/binary.h"

#include "daemon/profile/sheets.h"

#include <string.h>

/* As in PNG's, the first byte is not text and the last shows a change of line endings. */
static const uint8_t magic[] = {0x89, 'p', 'r', 'o', 'f', 'd', '\r', '\n'};

#define BINARY_VERSION 1
#define DIGEST_BYTES 32

struct header {
	uint8_t magic[sizeof(magic)];
	uint32_t version;	      /* little-endian */
	uint8_t digest[DIGEST_BYTES]; /* of all that follows */
};

G_STATIC_ASSERT(sizeof(struct header) == sizeof(magic) + sizeof(uint32_t) + DIGEST_BYTES);

/* Where in the info the rows of each part go. Later ones lie within earlier ones. */
static const struct {
	size_t offset;
	uint32_t count;
} info_places[N_INFO_PARTS] = {
	[INFO_GENERAL] = {0, 1},
	[INFO_QUALITY] = {offsetof(struct profile_info, quality), 1},
	[INFO_TRUNCATIONS] = {offsetof(struct profile_info, quality.truncated_by), N_TRUNCATIONS},
	[INFO_AXES] = {offsetof(struct profile_info, axes), N_SERIES},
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
	struct header header = {.version = GUINT32_TO_LE(BINARY_VERSION)};
	size_t size;

	for (enum info_part i = 0; i < N_INFO_PARTS; i++)
		sheet_writer_add(writer, info_layout(i), info + info_places[i].offset,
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

	memcpy(header.magic, magic, sizeof(magic));
	digest_compute(body, size, header.digest);
	g_byte_array_append(out, (const uint8_t *)&header, sizeof(header));
	g_byte_array_append(out, body, size);
	return g_byte_array_free_to_bytes(out);
}

bool profile_is_binary(const void *bytes, size_t size)
{
	return size >= sizeof(magic) && memcmp(bytes, magic, sizeof(magic)) == 0;
}

static bool info_read(const struct sheet_reader *reader, struct profile_info *info, GError **error)
{
	for (enum info_part i = 0; i < N_INFO_PARTS; i++) {
		g_autoptr(GArray) rows = table_rows_new(info_layout(i));

		if (!sheet_reader_read(reader, info_layout(i), rows, error))
			return false;
		if (rows->len)
			memcpy((char *)info + info_places[i].offset, rows->data,
			       MIN(rows->len, info_places[i].count) * info_layout(i)->row_size);
	}
	return true;
}

static bool table_read(const void *reader, const struct table_layout *layout, GArray *rows,
		       GError **error)
{
	return sheet_reader_read(reader, layout, rows, error);
}

static struct profile *body_read(const void *body, size_t size, GError **error)
{
	g_autoptr(GBytes) bytes = g_bytes_new_static(body, size);
	g_autoptr(sheet_reader_t) reader = sheet_reader_new(bytes, error);
	struct profile_info info = {0};

	if (!reader || !info_read(reader, &info, error))
		return NULL;
	return profile_decode(table_read, reader, &info, error);
}

static bool header_check(const uint8_t *bytes, size_t size, GError **error)
{
	struct header header = {0};
	uint8_t digest[DIGEST_BYTES];
	bool is_ours = profile_is_binary(bytes, size);

	if (is_ours && size >= offsetof(struct header, digest))
		memcpy(&header, bytes, MIN(size, sizeof(header)));
	if (GUINT32_FROM_LE(header.version) > BINARY_VERSION) {
		g_set_error(
			error, PROFILE_ERROR, PROFILE_ERROR_INVALID,
			"the profile has format %u, and this program reads up to %d; upgrade it",
			GUINT32_FROM_LE(header.version), BINARY_VERSION);
		return false;
	}
	if (is_ours && size >= sizeof(header)) {
		digest_compute(bytes + sizeof(header), size - sizeof(header), digest);
		if (memcmp(digest, header.digest, DIGEST_BYTES) == 0)
			return true;
	}
	g_set_error(error, PROFILE_ERROR, PROFILE_ERROR_INVALID,
		    "the profile is damaged or cut short; copy or export it again");
	return false;
}

struct profile *profile_from_binary(const void *bytes, size_t size, GError **error)
{
	if (!header_check(bytes, size, error))
		return NULL;

	struct profile *profile = body_read((const uint8_t *)bytes + sizeof(struct header),
					    size - sizeof(struct header), error);

	if (!profile)
		g_prefix_error(error, "malformed profile: ");
	return profile;
}
