/* Reads a trace's histogram cells into rows. */
#pragma once

#include "daemon/profile/calls.h"

typedef void (*row_describer)(struct call_row *row, void *data);

/* Adds a row for each function and thread in the map. @describe names it from its ID. */
void cells_read(int map_fd, struct call_table *table, row_describer describe, void *data);
