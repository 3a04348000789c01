/*
 * Adds up a period of the timeline into a profile, on the thread of whoever asks.
 *
 * A thread's totals come from its accounts. Its samples only divide them among its stacks, so the
 * timeline is read twice: for the totals and the sum of the weights, then for each stack's share.
 */
#pragma once

#include "daemon/capture/query/scope.h"
#include "daemon/capture/timeline/activity.h"
#include "daemon/capture/waits/rules.h"

struct tally;

/* All that it points to must outlive the tally. */
struct tally_input {
	GArray *views;	   /* struct block_view */
	GArray *presences; /* struct presence; may be NULL */
	const struct scope *scope;
	const struct wait_rules *rules;
	uint64_t since_ns;
	uint64_t until_ns;
	GMutex *labels;
	size_t n_late; /* samples that are not in the timeline yet, and so count as lost */
	int64_t unix_offset_ns;
	uint64_t boot_salt;
	GPtrArray *stalls;	    /* struct stall_note, beside those in the views; may be NULL */
	uint64_t sweep_interval_ns; /* the host's, at its slowest; 0: unknown */
	bool is_kept;		    /* for history, where others will read it */
};

/* Makes the first reading. */
struct tally *tally_new(const struct tally_input *input);
void tally_free(struct tally *tally);

/* The set of struct module that its stacks and locks lie in. */
GHashTable *tally_modules(const struct tally *tally);

/* Whether it met a thread that the selection picks, and whether one that the viewer may not see. */
bool tally_met_threads(const struct tally *tally);
bool tally_met_hidden(const struct tally *tally);

/* Makes the second reading. @late is the set of modules whose naming has not finished. */
struct profile *tally_build(struct tally *tally, GHashTable *late);
