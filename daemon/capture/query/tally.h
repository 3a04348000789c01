/*
 * Adds up a period of the timeline into a profile, on the thread of whoever asks.
 *
 * A thread's totals come from its accounts. Its samples only divide them among its stacks, so the
 * timeline is read twice: for the totals and the sum of the weights, then for each stack's share.
 */
#pragma once

#include "daemon/capture/query/scope.h"
#include "daemon/capture/timeline/block.h"

struct tally;

/* Makes the first reading. @views, of struct block_view, and @scope must outlive the tally. */
struct tally *tally_new(GArray *views, const struct scope *scope, uint64_t since_ns,
			uint64_t until_ns, GMutex *labels);
void tally_free(struct tally *tally);

/* The set of struct module that its stacks pass through. */
GHashTable *tally_modules(const struct tally *tally);

/* Whether it met a thread that the selection picks, and whether one that the viewer may not see. */
bool tally_met_threads(const struct tally *tally);
bool tally_met_hidden(const struct tally *tally);

/* Makes the second reading. @late is the set of modules whose naming has not finished. */
struct profile *tally_build(struct tally *tally, GHashTable *late);
