/* Reads the facts of a wait out of a record. */
#pragma once

#include "daemon/capture/timeline/tracker.h"
#include "daemon/capture/waits/facts.h"

/* All but the symbol, and a sample's address. Clear the result with wait_facts_assign(). */
struct wait_facts wait_facts_gather(const struct tracker *tracker, const struct thread *thread,
				    const struct record *record);

/* Whether a sample whose leaf is @leaf may have a spinlock as its first argument. */
bool site_may_be_spin_loop(struct site *leaf);
