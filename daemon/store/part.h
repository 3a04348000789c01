/*
 * A window's contents. Its processes are dealt into parts, so that a question about one of them
 * need not inflate the rest.
 */
#pragma once

#include "daemon/store/dictionary.h"

/* Writes @profile as the parts of the window that begins at @begin_ns, with its names in @draft. */
void parts_insert(struct database *database, int64_t begin_ns, const struct profile *profile,
		  struct dictionary_draft *draft);

/* Like blob_read_table(), for the holdings that a part has in common with an earlier one. */
bool part_read_copied_holdings(struct database *database, const struct sheet_reader *sheets,
			       GArray *rows, struct tables *tables);

/* The same for its stalls, whose starts count from that of the window. */
bool part_read_stalls(struct database *database, const struct sheet_reader *sheets, GArray *rows,
		      struct tables *tables);
