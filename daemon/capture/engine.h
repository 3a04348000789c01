/* Capture's parts, and the loop of the thread that owns them. */
#pragma once

#include "daemon/capture/filter/gate.h"
#include "daemon/capture/governor/governor.h"
#include "daemon/capture/kernel/feed.h"
#include "daemon/capture/leases.h"
#include "daemon/capture/pins.h"
#include "daemon/capture/stacks.h"
#include "daemon/capture/stalls/stalls.h"
#include "daemon/capture/stalls/sweep_log.h"
#include "daemon/capture/waits/rules.h"

struct capture {
	struct capture_options options;
	struct code_context code;
	struct mailbox *mailbox;
	GMutex labels;
	GThread *thread;
	int epoll_fd;
	atomic_bool stopping;
	uint64_t started_ns;
	uint64_t boot_salt; /* early processes start at the same time in every boot */

	struct profd_bpf *bpf;
	struct gate *gate;
	struct timers *timers;
	struct feed *feed;
	struct sweeper *sweeper;
	struct namer *namer;
	struct modules *modules;
	struct spaces *spaces;
	struct timeline *timeline;
	struct tracker *tracker;
	struct jits *jits;
	struct interpreters *interpreters;
	struct stacks *stacks;
	struct stalls *stalls;
	struct leases *leases;
	struct pins *pins;
	struct governor *governor;
	struct wait_rules *rules;
	struct losses losses;

	/* As of before the last drain, which has therefore seen all that those sweeps reported. */
	struct sweeper_stats sweeps;
	struct sweep_log sweep_log;
	uint64_t maintained_ns;
	uint64_t stirred_ns; /* the last reason for frequent rounds */

	/* A sweep of all threads finds out which have exited after events were lost. */
	struct {
		uint64_t events_lost;
		uint64_t ticket; /* 0: none is under way */
		uint64_t since_ns;
	} census;

	GMutex status_lock;
	GCond published;
	struct capture_status status;
	uint64_t published_ns;
	atomic_uint_fast64_t rounds;
};

/* The capture thread. It returns once the capture is stopping and its jobs are done or overdue. */
void *engine_run(void *data);
