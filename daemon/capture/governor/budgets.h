/* What profd may spend, and what the governor tells of keeping to it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define BUDGETS_DEFAULT_CPU_PERCENT 1
#define BUDGETS_DEFAULT_MEMORY_BYTES ((size_t)384 << 20)
#define BUDGETS_DEFAULT_WINDOW_NS (300 * UINT64_C(1000000000))

struct budgets {
	double cpu_percent;  /* of all online CPUs; 0: no limit */
	size_t memory_bytes; /* 0: no limit */
	uint64_t window_ns;  /* a burst may spend this long's CPU budget at once */
};

struct governor_status {
	struct budgets budgets;
	unsigned int configured_hz;
	unsigned int base_hz;	     /* for processes without a lease */
	unsigned int sweep_slowdown; /* how many times rarer the host's sweeps are */

	uint64_t cpu_charged_ns;
	double cpu_charged_percent; /* in the last review */
	uint64_t cpu_credit_ns;
	uint64_t cpu_limited_since_ns; /* monotonic; 0 unless it is limited now */
	double cpu_limited_percent;    /* the spending that caused it */
	bool cpu_at_floor;	       /* over budget, with nothing left that is worth lowering */
	uint64_t rate_reductions;

	uint64_t memory_charged_bytes;
	uint64_t memory_limited_since_ns;
	uint64_t memory_limited_bytes;
};
