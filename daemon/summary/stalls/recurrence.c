#include "daemon/summary/stalls/recurrence.h"

#include "daemon/profile/order.h"

#include <math.h>

/* How far from the beat a stall may start, as a share of the period, by how well it is dated. */
#define LEAST_TOLERANCE 0.08
#define MOST_TOLERANCE 0.15
#define MOST_BEATS 3
#define LEAST_SHARE_ON_BEAT 0.75

struct interval {
	double ns;
	double uncertainty_ns;
};

/* Threads that stall together are one occurrence. */
static GArray *list_intervals(const struct profile_stall *const *stalls, uint32_t count)
{
	GArray *intervals = g_array_new(false, false, sizeof(struct interval));

	for (uint32_t i = 1, last = 0; i < count; i++) {
		if (stalls[i]->start_unix_ns < stall_end_unix_ns(stalls[last]))
			continue;

		struct interval interval = {
			(double)(stalls[i]->start_unix_ns - stalls[last]->start_unix_ns),
			(double)(stalls[i]->uncertainty_ns + stalls[last]->uncertainty_ns)};

		g_array_append_val(intervals, interval);
		last = i;
	}
	return intervals;
}

static int compare_intervals(const void *left, const void *right)
{
	const struct interval *a = left, *b = right;

	return COMPARE(a->ns, b->ns);
}

uint64_t recurrence_find_period(const struct profile_stall *const *stalls, uint32_t count)
{
	g_autoptr(GArray) intervals = list_intervals(stalls, count);
	uint32_t n_on_beat = 0, n_single = 0;
	double sum_ns = 0, sum_beats = 0;

	if (intervals->len < 2)
		return 0;
	g_array_sort(intervals, compare_intervals);

	double guess_ns = g_array_index(intervals, struct interval, (intervals->len - 1) / 2).ns;

	for (guint i = 0; guess_ns > 0 && i < intervals->len; i++) {
		const struct interval *interval = &g_array_index(intervals, struct interval, i);
		double ratio = interval->ns / guess_ns, beats = round(ratio);
		double tolerance =
			CLAMP(interval->uncertainty_ns / guess_ns, LEAST_TOLERANCE, MOST_TOLERANCE);

		if (beats < 1 || beats > MOST_BEATS || fabs(ratio - beats) > tolerance)
			continue;
		n_on_beat++;
		n_single += beats < 2;
		sum_ns += interval->ns;
		sum_beats += beats;
	}
	if (n_single < 2 || n_on_beat < LEAST_SHARE_ON_BEAT * intervals->len)
		return 0;
	return (uint64_t)(sum_ns / sum_beats);
}
