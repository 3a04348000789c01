/*
 * A simulated thread lives through a script, and is sampled and swept as the kernel would. Its
 * sightings go to a detector, whose findings are compared with what the script did.
 */
#pragma once

#include "daemon/capture/stalls/detector.h"

#define MS NS_PER_MS
#define SAMPLE_NS (10 * MS)
#define SWEEP_NS (53 * MS)
#define LOOSEST_NS (300 * MS) /* two long intervals between sweeps at each end */
#define MAX_STALLS 128

/* A call path: each hexadecimal digit is a frame, outermost first. */
enum path {
	PATH_POLL = 0x123,
	PATH_OTHER_IDLE = 0x143,
	PATH_REQUEST = 0x1256,
	PATH_SLOW = 0x12578,
	PATH_SLOW_WAIT = 0x12579,
	PATH_OTHER_WAIT = 0x12b9,
	PATH_NESTED_POLL = 0x1257a23,
};

struct found {
	uint64_t start_ns;
	uint64_t duration_ns;
	uint64_t uncertainty_ns;
	uint64_t running_ns;
	uint64_t blocked_ns;
	bool is_ongoing;
	bool has_child;
	uint32_t dropped;
};

struct sim {
	struct site_pool site_pool;
	struct module *module;
	struct texts *texts;
	struct detector *detector;
	GRand *random;
	uint64_t sweep_ns;
	enum lock_kind idle_kind;
	const char *idle_subject; /* of a poll */
	uint32_t io_calls;	  /* for each request */

	struct sighting now; /* its time, state, accounts and child */
	uint64_t next_sweep_ns;
	uint64_t next_sample_ns; /* of running time */
	uint64_t last_ran_ns;
	uint32_t reported_switches;

	struct found truth[MAX_STALLS];
	size_t n_truth;
	struct found found[MAX_STALLS];
	size_t n_found;
};

typedef void stall_fn(struct sim *sim, uint64_t length_ns);

struct sim *sim_new(enum lock_kind idle_kind);
void sim_free(struct sim *sim);
uint64_t sim_about(struct sim *sim, uint64_t length_ns);

/* @path 0: a record without a stack. */
void sim_report(struct sim *sim, unsigned int path, enum lock_kind kind);
void sim_run(struct sim *sim, unsigned int path, uint64_t length_ns);
void sim_block(struct sim *sim, unsigned int path, enum lock_kind kind, uint64_t length_ns);
void sim_idle(struct sim *sim, uint64_t length_ns);
void sim_serve_lightly(struct sim *sim, uint64_t length_ns);

/* It never sleeps, and a sample seldom meets it in its poll. */
void sim_serve_flat_out(struct sim *sim, uint64_t length_ns);
void stall_running(struct sim *sim, uint64_t length_ns);
void stall_blocked(struct sim *sim, uint64_t length_ns);
void stall_mixed(struct sim *sim, uint64_t length_ns);
void stall_in_many_waits(struct sim *sim, uint64_t length_ns);
void stall_runnable(struct sim *sim, uint64_t length_ns);
void stall_for_child(struct sim *sim, uint64_t length_ns);
void sim_inject(struct sim *sim, stall_fn *stall, uint64_t length_ns);
void sim_inject_every(struct sim *sim, stall_fn *stall, uint64_t length_ns, uint64_t period_ns,
		      int count);
void sim_peek(struct sim *sim);
void assert_all_true(const struct sim *sim);
void assert_all_found(const struct sim *sim, uint64_t uncertainty_ns);

typedef struct sim sim_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sim_t, sim_free)
