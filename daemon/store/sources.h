/*
 * Names for the stretches of the store's clock. A time on that clock can come again, in a new
 * store, on a cloned disk or after a loss of power, but never under the same source.
 */
#pragma once

#include "daemon/store/database.h"
#include "daemon/store/reader.h"

/* With each window. A new offset of the clock begins a new source. */
void sources_note(struct database *database, int64_t begin_ns, int64_t clock_offset_ns);

/* Of struct store_source. The first also has the windows from before it. */
GArray *sources_list(struct database *database);
