/* Everything that capture can lose, counted since it started. For the capture thread. */
#pragma once

#include "daemon/capture/capture.h"

enum loss {
	LOSS_SAMPLES,
	LOSS_EVENTS,
	LOSS_CUT_SNAPSHOTS,
	LOSS_THREADS,
	LOSS_MAPPINGS,
	LOSS_KERNEL_STACKS,
	LOSS_RACED,
	LOSS_UNAVAILABLE,
	LOSS_HUNG_COPIES,
	LOSS_PUT_OFF,
	LOSS_LATE_QUERIES,
	LOSS_HURRIED,
	LOSS_FILES,
	LOSS_WORKERS,
	LOSS_HISTORY,
	LOSS_SHED_TIMELINE,
	LOSS_SHED_TABLES,
	LOSS_JIT_CONTESTED,
	LOSS_JIT_LIMITS,
	LOSS_PYTHON_FRAMES,
	LOSS_TRUNCATED, /* the first of N_TRUNCATIONS */
	N_LOSSES = LOSS_TRUNCATED + N_TRUNCATIONS,
};

struct losses {
	uint64_t count[N_LOSSES];
};

void losses_describe(const struct losses *losses, struct capture_status *status);
