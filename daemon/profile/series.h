/* Builds one series of a profile from stretches of time, which come roughly in order. */
#pragma once

#include "daemon/profile/profile.h"

struct series;

/* NULL, which the other functions accept, if @axis is empty. */
struct series *series_new(const struct profile_axis *axis);
void series_free(struct series *series);
typedef struct series series_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(series_t, series_free)

/* @thread spent @ns in @state, evenly over a stretch. What lies outside the axis is left out. */
void series_add(struct series *series, uint32_t thread, enum thread_state state,
		int64_t since_unix_ns, int64_t until_unix_ns, double ns);

/* A peak that is known from a finer grain than the stretches have. */
void series_add_peak(struct series *series, uint32_t thread, enum thread_state state,
		     int64_t unix_ns, uint32_t peak);

/* Adds a point on another axis, as one of @thread. */
void series_add_point(struct series *series, uint32_t thread, const struct profile_axis *axis,
		      const struct profile_point *point);

/* Gives each thread the number at its own in @numbers, or drops it if that is UINT32_MAX. */
void series_renumber(struct series *series, const uint32_t *numbers);

/* Gives @profile the axis and the points. */
void series_write(struct series *series, struct profile *profile, enum series_id id);

/* The state whose series counts @state's time too: running for spinning, blocked for waiting. */
static inline enum thread_state thread_state_whole(enum thread_state state)
{
	return state == STATE_SPINNING	? STATE_RUNNING
	       : state == STATE_WAITING ? STATE_BLOCKED
					: state;
}
