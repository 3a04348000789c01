/* The parts of a report that show when: its "timeline", and the "recent" of its first screen. */
#pragma once

#include "daemon/summary/groups.h"
#include "daemon/summary/stalls/groups.h"

/* A line of 100 columns has room for these and a name, and they divide minutes and hours evenly. */
#define TIMELINE_BUCKETS 60

/* Sets those that @options want and the profile has a series for. */
void timeline_put(json_t *report, const struct stall_groups *stalls, const struct groups *groups,
		  const struct report_options *options);

/* Has @selection ask for the series that a report with @options shows. */
void timeline_request(struct selection *selection, const struct report_options *options);
