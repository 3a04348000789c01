/* One quantity measured in two profiles, and whether sampling alone explains the difference. */
#pragma once

#include "daemon/summary/times.h"

enum side {
	SIDE_BASE,
	SIDE_CURRENT,
	N_SIDES,
};

struct amount {
	uint64_t weight;
	uint64_t samples;
	uint64_t steady; /* the sum of each entry's weight times the share of the period that it
			    fills */
};

/* How the amounts of one table become percentages. */
struct scale {
	bool shares;		    /* @whole is the sum of the parts, not a length of time */
	uint64_t whole[N_SIDES];    /* the weight that is 100% */
	struct amount all[N_SIDES]; /* their sum, which tells what a typical sample weighs */
	bool uncounted;		    /* a profile has times, but no sample counts */
};

enum verdict {
	VERDICT_GREW,
	VERDICT_SHRANK,
	VERDICT_UNKNOWN, /* a profile has no sample counts */
	VERDICT_NOISE,
};

struct change {
	struct amount amounts[N_SIDES];
	double percent[N_SIDES];
	double noise; /* in points of percent; negative when unknown */
	enum verdict verdict;
};

struct change change_measure(const struct amount amounts[N_SIDES], const struct scale *scale);

/* Changes beyond the noise first, and among equals the larger. */
int change_compare(const struct change *a, const struct change *b);

/* Sets the two percentages and their difference; change_put() also judges it. */
void change_put_figures(json_t *object, const struct change *change);
void change_put(json_t *object, const struct change *change);
