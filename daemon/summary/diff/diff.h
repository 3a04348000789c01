/* What changed between two profiles: the JSON document of docs/json.md. */
#pragma once

#include "daemon/profile/profile.h"

#include <jansson.h>

#define DIFF_VERSION 1
#define DIFF_ALL_ROWS UINT32_MAX

struct diff_options {
	uint32_t row_limit; /* of each table */
	bool abridged;	    /* for text: leaves out callers that only repeat their callee's row */
	/* As in a selection. Profiles with all their states tell best how long a process lived. */
	uint32_t states;
	/* The profiles before their stacks were cut, or NULL: they too tell how long it lived. */
	const struct profile *whole_base, *whole_current;
	/* For a sum of hosts, the time that they cover together, to take rates over; else 0. */
	uint64_t base_hosts_ns, current_hosts_ns;
};

/* A new reference. */
json_t *diff_build(const struct profile *base, const struct profile *current,
		   const struct diff_options *options);
