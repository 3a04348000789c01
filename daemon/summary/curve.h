/* One line of a timeline: the series of some threads in one state, added up. */
#pragma once

#include "daemon/summary/times.h"

struct curve_bucket {
	double mean;   /* in percent of one thread's time, like the next two */
	double rest;   /* the mean outside each thread's busiest second */
	double excess; /* the most that threads whose busiest second is the same add to that */
	uint32_t peak_ms;
};

struct curve {
	const struct profile *profile;
	const struct profile_axis *axis;
	struct curve_bucket *buckets;
	GHashTable *excess_by_second;
	bool empty;
};

/* Whether @axis has buckets, and a length to cut them from. A file may claim anything. */
bool curve_axis_is_usable(const struct profile_axis *axis);

/* The axis of @series must be usable. */
void curve_init(struct curve *curve, const struct profile *profile, enum series_id series);
void curve_clear(struct curve *curve);
typedef struct curve curve_t;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(curve_t, curve_clear)

void curve_add(struct curve *curve, const struct profile_point *point);

/* Sets "peaks" and "peak_percent", and "spike" if one part stands out. */
void curve_put(const struct curve *curve, json_t *object);
