/* Findings: what is wrong, in plain sentences with the evidence. docs/findings.md has the rules. */
#pragma once

#include "daemon/summary/holders.h"
#include "daemon/summary/waits.h"

/* A finding never sends its reader to the command that they have just run. */
enum findings_audience {
	FINDINGS_FOR_REPORT,
	FINDINGS_FOR_STACKS,
};

/*
 * Sets "findings", most severe first, and "findings_omitted" if there were too many. They are about
 * the profile as it was before any focus or skip.
 */
void findings_put(json_t *document, const struct holders *holders,
		  const struct report_origin *origin, enum findings_audience audience);

/* How much later a second look would tell if threads that seem stuck are; 0 if there is no doubt.
 */
uint64_t findings_doubt_ns(const struct profile *profile);

/* Turns "deadlock,contention", or "any", into a bit for each kind. */
bool findings_parse_kinds(const char *list, uint32_t *kinds, GError **error);

/* The kind of the first finding of @document that is among @kinds, or NULL. */
const char *findings_match(const json_t *document, uint32_t kinds);
