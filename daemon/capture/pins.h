/* Keeps the sweeper told of the processes in the units whose sweep rate is pinned. */
#pragma once

#include "daemon/capture/kernel/sweeper.h"
#include "daemon/capture/timeline/tracker.h"

struct pins;

struct pins *pins_new(struct sweeper *sweeper, struct tracker *tracker);
void pins_free(struct pins *pins);

/* Replaces them all with those of @options. */
void pins_configure(struct pins *pins, const struct capture_options *options);

/* Follows the processes that have come and gone. */
void pins_maintain(struct pins *pins, uint64_t now_ns);

void pins_describe(const struct pins *pins, const struct sweeper_stats *sweeps,
		   struct pins_status *status);
