/* A snapshot of a moment of the past, which says for each thread how much is known of it. */
#pragma once

#include "daemon/profile/testimony.h"
#include "daemon/summary/snapshot/snapshot.h"
#include "daemon/summary/view.h"

/*
 * Like snapshot_build(), and it applies the selection's focus and skip. With @testimonies, the
 * presences of @profile are of that moment. Without, only its stalls and its sums are used.
 */
json_t *recollection_build(const struct profile *profile, int64_t at_unix_ns,
			   const GArray *testimonies, const struct snapshot_options *options,
			   GError **error);

/* The rest is for snapshot.c. */

struct recollection {
	int64_t at_unix_ns;
	bool from_sums;
	struct testimony *testimonies; /* by thread, like the next */
	bool *stalled;
};

static inline bool testimony_is_known(const struct testimony *testimony)
{
	return testimony->basis != BASIS_NONE && testimony->basis != BASIS_PERIOD;
}

/* Adds the basis to the @row of a group or a thread, and takes out what is not of the moment. */
void testimony_qualify(const struct testimony *testimony, json_t *row);

/* Sets "at", "from_sums" and "stalls". */
void recollection_put(const struct recollection *recollection, const struct view *view,
		      json_t *snapshot);
