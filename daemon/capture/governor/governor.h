/*
 * Keeps profd within its budgets: reads the meters, asks the two policies, and does as they say.
 * For the capture thread. It reads the budgets from capture's options each time.
 */
#pragma once

#include "daemon/capture/capture.h"
#include "daemon/capture/kernel/record.h"

struct governor;

/* Every other part of @capture must exist. */
struct governor *governor_new(struct capture *capture);

/* Once the mailbox has no unfinished jobs. */
void governor_free(struct governor *governor);

void governor_note_record(struct governor *governor, const struct record *record);

/* CPU time of the capture thread that went to answering queries. */
void governor_note_answering(struct governor *governor, uint64_t cpu_ns);

/* For any thread. */
void governor_note_client_query(struct governor *governor);

/* Call it a few times a second. */
void governor_maintain(struct governor *governor, uint64_t now_ns);

void governor_describe(const struct governor *governor, struct capture_status *status);
