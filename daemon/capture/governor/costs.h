/*
 * What the work that nobody asked for has cost, by what could be lowered to save it. No I/O.
 *
 * A lower base rate cannot pay for a client's leases and queries, so their part of the shared
 * threads and programs is taken out, in proportion to the stacks and sweeps that were theirs.
 */
#pragma once

#include <stdint.h>

/* Each only grows. */
struct meters {
	uint64_t sampler_ns;   /* the BPF program on the timer */
	uint64_t lifecycle_ns; /* those on fork, exec and exit */
	uint64_t capture_ns;   /* the thread, but for answering queries */
	uint64_t answering_ns;
	uint64_t host_sweep_ns;
	uint64_t leased_sweep_ns; /* and pinned */
	uint64_t requested_sweep_ns;
	uint64_t naming_ns; /* the workers, and the pools that open and read files */
	uint64_t history_ns;

	uint64_t samples;
	double base_samples; /* as many as there would have been without leases */
	uint64_t observations;
	uint64_t sweep_requests;
	uint64_t client_queries;
};

struct costs {
	double samples_ns;
	double sweeps_ns;
	double fixed_ns; /* which no rate changes */
};

struct costs costs_between(const struct meters *before, const struct meters *after);

static inline double costs_total_ns(const struct costs *costs)
{
	return costs->samples_ns + costs->sweeps_ns + costs->fixed_ns;
}
