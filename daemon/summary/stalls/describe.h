/* Stalls as a report's JSON has them. */
#pragma once

#include "daemon/summary/groups.h"
#include "daemon/summary/stalls/groups.h"

/* The report's "stalls": the groups, and how far their absence can be trusted. */
json_t *stalls_describe(const struct stall_groups *groups);

/* The "stalls" of a @row of the Thread Summary. */
json_t *stalls_list_for_row(const struct stall_groups *groups, const struct group *row);

/* Sets "stalls" to the longest in each bucket of @axis, if there is any. A NULL @row means all. */
void stalls_put_marks(json_t *line, const struct stall_groups *groups, const struct group *row,
		      const struct profile_axis *axis);
