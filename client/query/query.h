/*
 * Gets a source's data: from its file or the fleet, from the daemon's past, or by sampling afresh.
 * Where no daemon listens, root is given a private one for the length of the query.
 */
#pragma once

#include "client/source/source.h"
#include "daemon/summary/report.h"

struct profile *query_profile(struct source *source, GError **error);

/* The same, and in *@whole the profile before --focus and --skip, if they were given. */
struct profile *query_pruned(struct source *source, struct profile **whole, GError **error);

/* As if neither had been given. */
struct profile *query_unpruned(struct source *source, GError **error);

json_t *query_report(struct source *source, const struct report_options *options, GError **error);

/* The list of daemon/summary/processes.h; of the fleet, a list of hosts. */
json_t *query_processes(struct source *source, const struct report_options *options,
			GError **error);

/* A snapshot (daemon/summary/snapshot/snapshot.h). The source has no command. */
json_t *query_stacks(struct source *source, bool abridged, GError **error);
