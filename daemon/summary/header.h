/* The parts of a report that describe the profile as a whole. */
#pragma once

#include "daemon/summary/groups.h"

/* Sets every key of @report that is about neither its rows, its findings nor its options. */
void header_put(json_t *report, const struct view *view, const struct groups *groups);

/* Sets @key to the names of the states that have a bit in @states, if any has. */
void header_put_states(json_t *document, const char *key, uint32_t states);

/* Sets "exported_with" and "exported_states", where a file holds only a selection. */
void header_put_export(json_t *document, const struct profile *profile);

/* Whether it was saved from a fleet. It then has the hosts' sum, but not the time that they cover.
 */
bool header_is_saved_fleet(const struct profile *profile);

/* RFC 3339 in UTC, to the microsecond; null for a time that is unknown. */
json_t *header_describe_instant(int64_t unix_ns);

json_t *header_describe_window(const struct profile *profile);
json_t *header_describe_quality(const struct profile_info *info);

/* The "totals", without their times. */
json_t *header_describe_members(const struct view *view, uint32_t n_processes, uint32_t n_threads);

/* What the report says of @process, without its times and threads. */
json_t *header_describe_process(const struct profile_process *process);

/* Sets "pruning" if @origin has a focus or skips; with its whole, also how much they kept. */
void header_put_pruning(json_t *document, const struct profile *profile,
			const struct report_origin *origin);
