/* Sheets in a column of the database: one zstd frame, with its size and checksum. */
#pragma once

#include "daemon/profile/sheets.h"
#include "daemon/store/database.h"

/* Finishes @writer. */
void blob_bind(struct database *database, sqlite3_stmt *statement, int parameter,
	       struct sheet_writer *writer);

/* NULL if @frame is damaged. It needs no database, so any thread may call it. */
struct sheet_reader *blob_inflate(GBytes *frame);

/* NULL, having failed @database, if the column is damaged. */
struct sheet_reader *blob_open(struct database *database, sqlite3_stmt *statement, int column);

/* Appends one table's rows to @rows, points @tables at them, and checks them against the rest. */
bool blob_read_table(struct database *database, const struct sheet_reader *reader, enum table_id id,
		     GArray *rows, struct tables *tables);

/* The same for a table that is stored with other columns than its own. */
bool blob_read_table_as(struct database *database, const struct sheet_reader *reader,
			enum table_id id, struct table_layout layout, GArray *rows,
			struct tables *tables);
