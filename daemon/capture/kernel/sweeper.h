/*
 * The thread that sweeps: the whole host at a rate that follows a budget, leased and pinned
 * processes at their own rates, and whatever a query needs at once.
 *
 * Copying a stack can block for as long as its owner likes. A thread stuck in a copy is left behind
 * and a new one takes over; the process shows only kernel stacks until the copy returns.
 */
#pragma once

#include "daemon/capture/kernel/programs.h"
#include "daemon/capture/mailbox.h"
#include "daemon/capture/pinning.h"

struct sweeper;

struct sweeper_stats {
	uint64_t sweeps; /* of the whole host */
	double sweep_hz;
	uint64_t hung_copies;
	uint64_t put_off;
	uint64_t tickets_served;
	uint64_t host_cpu_ns;
	uint64_t leased_cpu_ns;
	uint64_t requested_cpu_ns;
	uint64_t pinned_cpu_ns;
	uint64_t pinned_sweeps;
	double pinned_hz[MAX_PINS]; /* achieved */
	bool pins_at_ceiling;
};

struct sweeper *sweeper_new(struct profd_bpf *bpf, struct mailbox *mailbox, unsigned int max_hz,
			    GError **error);

/* Ends sweeping. False if a thread is stuck: then all that it was given must stay allocated. */
bool sweeper_stop(struct sweeper *sweeper);
void sweeper_free(struct sweeper *sweeper);

/* Sweeps the host @slowdown times more rarely than it would, but still once a second. */
void sweeper_set_slowdown(struct sweeper *sweeper, unsigned int slowdown);

/* Turns @pids into the list that stands for all, if that is wanted or cheaper to sweep. */
void sweeper_widen_list(GArray *pids, bool wants_all);

/* Also sweeps @pids (uint32_t; 0 stands for all) at @hz. Takes @pids, which may be NULL. */
void sweeper_set_leased(struct sweeper *sweeper, GArray *pids, unsigned int hz);

/* Makes up for what the host's rate lacks of the highest for @pids, within a budget. Takes them. */
void sweeper_set_watchlist(struct sweeper *sweeper, GArray *pids);

/* Like a lease, for one of MAX_PINS pins. If they cost too much, all slow down in proportion. */
void sweeper_set_pinned(struct sweeper *sweeper, size_t index, GArray *pids, unsigned int hz);

/*
 * Has every thread of @pids (0 stands for all) reported, whether it has moved or not.
 * Returns a ticket, and wakes the capture thread once that has been served.
 */
uint64_t sweeper_request(struct sweeper *sweeper, const uint32_t *pids, size_t n_pids);

/* Replaces a stuck thread. Call it a few times a second. */
void sweeper_watch(struct sweeper *sweeper, uint64_t now_ns);

struct sweeper_stats sweeper_get_stats(struct sweeper *sweeper);

/* For sweeps of the whole host, from the next one on. */
void sweeper_set_max_hz(struct sweeper *sweeper, unsigned int max_hz);
