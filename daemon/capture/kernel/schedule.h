/* When sweeps are due, given what they have cost. No I/O. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct schedule {
	uint64_t due_ns;
	double cost_ns; /* of one sweep, smoothed */
	double lively;	/* processes */
	double interval_ns;
	unsigned int slowdown; /* 0 is none, like 1 */
};

/* The sweeps of the host that also take the stacks of restless threads. */
struct thoroughness {
	uint64_t due_ns;
	double cost_ns;
	double interval_ns;
};

void smooth(double *average, double value);

/* @budget is a share of one core. */
void schedule_next(struct schedule *schedule, unsigned int hz, double budget, uint64_t now_ns);

/* A sweep that is not thorough may have passed over some. */
void schedule_note_lively(struct schedule *schedule, unsigned int lively, bool is_thorough);

/* The share of one core for sweeps of the whole host. */
double schedule_host_budget(const struct schedule *schedule);

/* A thorough sweep that began at @began_ns has taken @cost_ns, on a machine of @cpus. */
void thoroughness_next(struct thoroughness *thoroughness, uint64_t began_ns, uint64_t cost_ns,
		       unsigned int cpus);
