/*
 * Decides the rates from what was spent. No I/O and no clock.
 *
 * The budget fills a bucket of credit that holds one window's worth, and spending drains it. While
 * it is empty, each review halves the rate that costs most. A rate comes back when twice its cost
 * would fit with room to spare, or else when the bucket is full again.
 */
#pragma once

#include "daemon/capture/governor/costs.h"

#include <stdbool.h>

#define CPU_POLICY_REVIEWS_PER_WINDOW 20
#define CPU_POLICY_MAX_SWEEP_HALVINGS 10

/* All zeros is the start: full rates and a full bucket. */
struct cpu_policy {
	unsigned int sample_halvings;
	unsigned int sweep_halvings;
	double drawn_ns;	   /* from the bucket */
	unsigned int dear_reviews; /* in a row, like the next */
	unsigned int cheap_reviews;
	bool at_floor; /* over budget, with nothing left that is worth lowering */
	uint64_t reductions;
};

struct cpu_review {
	struct costs costs;
	uint64_t elapsed_ns;
	double budget_cores; /* 0: no limit */
	uint64_t window_ns;
	unsigned int configured_hz;
	double sweep_hz; /* achieved */
};

void cpu_policy_review(struct cpu_policy *policy, const struct cpu_review *review);

/* Full rates and a full bucket. */
void cpu_policy_forgive(struct cpu_policy *policy);

bool cpu_policy_is_limiting(const struct cpu_policy *policy);

/* @configured_hz after as many of @halvings as the floor allows. */
unsigned int cpu_policy_halve_hz(unsigned int configured_hz, unsigned int halvings);
