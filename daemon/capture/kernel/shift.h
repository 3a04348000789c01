/*
 * The sweeper's thread, and the state that it shares with sweeper.c. A thread that hangs in a copy
 * is left behind, and a new shift begins.
 */
#pragma once

#include "daemon/capture/kernel/schedule.h"
#include "daemon/capture/kernel/sweep.h"
#include "daemon/capture/kernel/sweeper.h"

struct pinned {
	GArray *pids; /* NULL: it has none */
	unsigned int hz;
	struct schedule schedule;
	uint64_t swept_ns;
	double gap_ns; /* between its sweeps, smoothed */
};

/* One thread's term as the sweeper. */
struct shift {
	struct sweeper *sweeper;
	struct sweep *sweep;
	GArray *targets;
	struct sweep_target copying; /* this and the next under the sweeper's lock */
	uint64_t copying_since_ns;
	uint64_t charged_ns;
};

struct sweeper {
	struct profd_bpf *bpf;
	struct mailbox *mailbox;
	unsigned int max_hz;
	unsigned int cpus;

	GMutex lock;
	GCond changed;
	struct shift *shift; /* the one on duty; NULL once stopped */
	GPtrArray *stuck;
	unsigned int n_threads;
	bool started;
	GError *start_error;
	GArray *leased;
	unsigned int leased_hz;
	GArray *requested;
	uint64_t tickets_issued;
	struct schedule host;
	struct thoroughness thoroughness;
	struct schedule lease;
	GArray *watchlist; /* PIDs; may be NULL */
	struct schedule watchlist_schedule;
	struct pinned pins[MAX_PINS];
	struct sweeper_stats stats;
};

/* These need the sweeper's lock. */
void sweeper_start_shift(struct sweeper *sweeper);

/* How many times their ceiling the pins would cost at their full rates. */
double sweeper_pins_load(const struct sweeper *sweeper);
