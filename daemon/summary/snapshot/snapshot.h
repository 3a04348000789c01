/* A snapshot: what every thread does at the end of a profile's period, as "profctl stacks" shows.
 */
#pragma once

#include "daemon/summary/report.h"

struct snapshot_options {
	uint32_t states; /* of the threads to list, as in a selection; findings are about all */
	bool abridged;	 /* for text: only groups have frames */
	struct report_origin origin;
	const struct recollection *recollection; /* set by recollection_build() alone */
};

/* The document of docs/json.md, or PROFILE_ERROR_NO_MATCH if it would have no thread. */
json_t *snapshot_build(const struct profile *profile, const struct snapshot_options *options,
		       GError **error);
