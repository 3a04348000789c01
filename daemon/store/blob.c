#include "daemon/store/blob.h"

#include <zstd.h>

#define LEVEL 3
/* The compressor's tables, which would otherwise take a megabyte for a small gain. */
#define TABLE_LOG 14
#define MAX_BYTES ((size_t)256 << 20)

void blob_bind(struct database *database, sqlite3_stmt *statement, int parameter,
	       struct sheet_writer *writer)
{
	g_autoptr(GBytes) sheets = sheet_writer_finish(writer);
	size_t size = g_bytes_get_size(sheets), room = ZSTD_compressBound(size);
	g_autofree void *frame = g_malloc(room);
	ZSTD_CCtx *context = ZSTD_createCCtx();

	ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, LEVEL);
	ZSTD_CCtx_setParameter(context, ZSTD_c_hashLog, TABLE_LOG);
	ZSTD_CCtx_setParameter(context, ZSTD_c_chainLog, TABLE_LOG);
	ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);

	size_t used = ZSTD_compress2(context, frame, room, g_bytes_get_data(sheets, NULL), size);

	ZSTD_freeCCtx(context);
	if (ZSTD_isError(used) || size > MAX_BYTES)
		database_fail(database, g_error_new_literal(STORE_ERROR, STORE_ERROR_FAILED,
							    "a window is too large to compress"));
	else if (statement)
		sqlite3_bind_blob64(statement, parameter, g_steal_pointer(&frame), used, g_free);
}

/* Fails @database as damaged, and frees @cause, an error from the profile's decoders. */
static void blob_reject(struct database *database, GError *cause)
{
	database_fail(database, g_error_new(STORE_ERROR, STORE_ERROR_RECORD,
					    "a record is malformed: %s", cause->message));
	g_error_free(cause);
}

static GBytes *frame_inflate(const void *frame, size_t frame_size)
{
	unsigned long long size = ZSTD_getFrameContentSize(frame, frame_size);

	if (!size || size > MAX_BYTES)
		return NULL;

	g_autofree void *bytes = g_malloc(size);

	if (ZSTD_decompress(bytes, size, frame, frame_size) != size)
		return NULL;
	return g_bytes_new_take(g_steal_pointer(&bytes), size);
}

struct sheet_reader *blob_inflate(GBytes *frame)
{
	g_autoptr(GBytes) sheets =
		frame_inflate(g_bytes_get_data(frame, NULL), g_bytes_get_size(frame));

	return sheets ? sheet_reader_new(sheets, NULL) : NULL;
}

struct sheet_reader *blob_open(struct database *database, sqlite3_stmt *statement, int column)
{
	const void *frame = sqlite3_column_blob(statement, column);
	g_autoptr(GBytes) sheets = frame_inflate(frame, sqlite3_column_bytes(statement, column));
	GError *cause = NULL;

	if (!sheets) {
		database_fail(database, g_error_new_literal(STORE_ERROR, STORE_ERROR_RECORD,
							    "a record fails its checksum"));
		return NULL;
	}

	struct sheet_reader *reader = sheet_reader_new(sheets, &cause);

	if (!reader)
		blob_reject(database, cause);
	return reader;
}

bool blob_read_table_as(struct database *database, const struct sheet_reader *reader,
			enum table_id id, struct table_layout layout, GArray *rows,
			struct tables *tables)
{
	uint32_t first = rows->len;
	GError *cause = NULL;
	bool ok = sheet_reader_read(reader, &layout, rows, &cause);

	tables->rows[id] = rows->data;
	tables->counts[id] = rows->len;
	if (ok && tables_check(tables, id, first, &cause))
		return true;
	blob_reject(database, cause);
	return false;
}

bool blob_read_table(struct database *database, const struct sheet_reader *reader, enum table_id id,
		     GArray *rows, struct tables *tables)
{
	return blob_read_table_as(database, reader, id, *table_layout(id), rows, tables);
}
