/* Leases: requests to sample some processes faster, turned into rates for the kernel side. */
#pragma once

#include "daemon/capture/kernel/sweeper.h"
#include "daemon/capture/kernel/timers.h"
#include "daemon/capture/query/scope.h"
#include "daemon/capture/timeline/tracker.h"

#include <stdatomic.h>

struct leases;

struct capture_lease {
	struct capture *capture;
	struct selection selection;
	struct scope scope;
	unsigned int frequency_hz;
	uint64_t since_ns;
	atomic_bool alive;
};

struct leases *leases_new(const struct capture_options *options, struct profd_bpf *bpf,
			  struct timers *timers, struct sweeper *sweeper, struct tracker *tracker);
void leases_free(struct leases *leases);

/* The lease stays the caller's. Fails if it names a process or thread that is not to be had. */
bool leases_add(struct leases *leases, struct capture_lease *lease, GError **error);
void leases_remove(struct leases *leases, struct capture_lease *lease);

/* Extends the leases to processes that have come to match them. */
void leases_maintain(struct leases *leases, uint64_t now_ns);
size_t leases_count(const struct leases *leases);

/* Sets the rates anew, from the options and the leases. */
void leases_review(struct leases *leases);

/* Samples what no lease selects at @hz at most; 0 lifts the limit. */
void leases_limit_base_hz(struct leases *leases, unsigned int hz);

/* When the oldest lease began; UINT64_MAX if there is none. */
uint64_t leases_oldest_ns(const struct leases *leases);
