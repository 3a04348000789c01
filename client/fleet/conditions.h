/* Selectors as SQL that picks what selection.c would. Every name travels as an escaped literal. */
#pragma once

#include "client/source/fleet_source.h"
#include "daemon/profile/selection.h"

/* Each appends " AND (...)" for every selector that is given. */

/* On the columns of `windows`. */
void conditions_append_hosts(GString *sql, const struct fleet_source *fleet);

/* On the columns that `samples` and `stalls` share. */
void conditions_append_who(GString *sql, const struct selection *selection);
