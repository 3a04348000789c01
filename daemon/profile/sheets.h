/*
 * Tables as bytes, a column at a time, which is what compresses well. Sheets and their columns are
 * found by name: a reader skips those it does not know and takes missing ones for zeros, so the
 * format grows without a new version.
 */
#pragma once

#include "daemon/profile/tables.h"

struct sheet_writer;
struct sheet_reader;

struct sheet_writer *sheet_writer_new(void);

/* The strings of @rows must last until the writer is finished. */
void sheet_writer_add(struct sheet_writer *writer, const struct table_layout *layout,
		      const void *rows, uint32_t count);

/* Frees @writer. */
GBytes *sheet_writer_finish(struct sheet_writer *writer);

/* Trusts nothing. It keeps a reference to @bytes, into which the strings of rows point. */
struct sheet_reader *sheet_reader_new(GBytes *bytes, GError **error);
void sheet_reader_free(struct sheet_reader *reader);
typedef struct sheet_reader sheet_reader_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sheet_reader_t, sheet_reader_free)

/* Appends the sheet's rows, if there is one, to an array from table_rows_new(). */
bool sheet_reader_read(const struct sheet_reader *reader, const struct table_layout *layout,
		       GArray *rows, GError **error);
