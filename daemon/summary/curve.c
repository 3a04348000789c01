#include "daemon/summary/curve.h"

#include "daemon/profile/duration.h"
#include "daemon/profile/order.h"
#include "daemon/summary/header.h"

#include <math.h>
#include <stdlib.h>

/* A spike is this many times the median bucket, and this many points above it. */
#define SPIKE_FACTOR 1.5
#define SPIKE_POINTS 10

bool curve_axis_is_usable(const struct profile_axis *axis)
{
	return axis->n_buckets > 0 && axis->n_buckets <= SERIES_MAX_BUCKETS &&
	       axis->since_unix_ns > 0 && axis->until_unix_ns > axis->since_unix_ns &&
	       axis->until_unix_ns < INT64_MAX / 2;
}

void curve_init(struct curve *curve, const struct profile *profile, enum series_id series)
{
	const struct profile_axis *axis = &profile_get_info(profile)->axes[series];

	*curve = (struct curve){profile, axis, g_new0(struct curve_bucket, axis->n_buckets),
				g_hash_table_new(NULL, NULL), .empty = true};
}

void curve_clear(struct curve *curve)
{
	g_free(curve->buckets);
	g_hash_table_unref(curve->excess_by_second);
}

static double bucket_seconds(const struct profile_axis *axis)
{
	return (double)(axis->until_unix_ns - axis->since_unix_ns) / NS_PER_S / axis->n_buckets;
}

static int64_t bucket_start(const struct profile_axis *axis, uint32_t bucket)
{
	return axis->since_unix_ns + llround(bucket * bucket_seconds(axis) * NS_PER_S);
}

static double to_percent(double share)
{
	return 100 * share / SERIES_WHOLE;
}

/*
 * Adding peaks would make a thousand short processes, one after the other, look like a thousand
 * CPUs. So a thread counts at its peak for that second, and at its average for the others.
 */
void curve_add(struct curve *curve, const struct profile_point *point)
{
	double seconds = bucket_seconds(curve->axis), peak = MAX(point->peak, point->mean);
	double rest = seconds > 1 ? MAX((point->mean * seconds - peak) / (seconds - 1), 0) : peak;
	uint64_t end = MIN((uint64_t)point->bucket + point->n_buckets, curve->axis->n_buckets);

	for (uint64_t i = point->bucket; i < end; i++) {
		struct curve_bucket *bucket = &curve->buckets[i];
		void *key = GSIZE_TO_POINTER(i << 32 | point->peak_ms / 1000);

		curve->empty &= peak == 0;
		bucket->mean += to_percent(point->mean);
		bucket->rest += to_percent(rest);
		if (peak <= rest)
			continue;

		gsize excess = GPOINTER_TO_SIZE(g_hash_table_lookup(curve->excess_by_second, key)) +
			       llround(peak - rest);

		g_hash_table_insert(curve->excess_by_second, key, GSIZE_TO_POINTER(excess));
		if (to_percent((double)excess) > bucket->excess) {
			bucket->excess = to_percent((double)excess);
			bucket->peak_ms = point->peak_ms;
		}
	}
}

static double peak_at(const struct curve *curve, uint32_t bucket)
{
	return curve->buckets[bucket].rest + curve->buckets[bucket].excess;
}

static bool is_recorded(const struct curve *curve, uint32_t bucket)
{
	uint32_t n_gaps;
	const struct profile_gap *gaps = profile_gaps(curve->profile, &n_gaps);

	for (uint32_t i = 0; i < n_gaps && peak_at(curve, bucket) == 0; i++) {
		if (gaps[i].since_unix_ns <= bucket_start(curve->axis, bucket) &&
		    gaps[i].until_unix_ns >= bucket_start(curve->axis, bucket + 1))
			return false;
	}
	return true;
}

static int compare_levels(const void *left, const void *right)
{
	double a = *(const double *)left, b = *(const double *)right;

	return COMPARE(a, b);
}

static double find_median(const struct curve *curve)
{
	g_autofree double *levels = g_new0(double, curve->axis->n_buckets);
	uint32_t count = 0;

	for (uint32_t i = 0; i < curve->axis->n_buckets; i++) {
		if (is_recorded(curve, i))
			levels[count++] = peak_at(curve, i);
	}
	qsort(levels, count, sizeof(*levels), compare_levels);
	return levels[count / 2];
}

/* The buckets around @top that reach half its height; or less, if it was brief even for those. */
static json_t *describe_spike(const struct curve *curve, uint32_t top, double median)
{
	const struct profile_axis *axis = curve->axis;
	double height = peak_at(curve, top) - median, area = 0;
	uint32_t first = top, end = top + 1;

	while (first > 0 && peak_at(curve, first - 1) > median + height / 2)
		first--;
	while (end < axis->n_buckets && peak_at(curve, end) > median + height / 2)
		end++;
	for (uint32_t i = first; i < end; i++)
		area += MAX(curve->buckets[i].mean - median, 0) * bucket_seconds(axis);

	int64_t since_ns = bucket_start(axis, first), until_ns = bucket_start(axis, end);
	int64_t at_ns = bucket_start(axis, top) + curve->buckets[top].peak_ms * (int64_t)NS_PER_MS;
	int64_t reach_ns = llround((area / height + 2) * NS_PER_S);

	if (end - first == 1 && curve->buckets[top].excess > height / 2) {
		since_ns = MAX(since_ns, at_ns - reach_ns);
		until_ns = MIN(until_ns, at_ns + reach_ns);
	}
	return json_pack("{si so so}", "bucket", (int)top, "since",
			 header_describe_instant(since_ns), "until",
			 header_describe_instant(until_ns));
}

void curve_put(const struct curve *curve, json_t *object)
{
	json_t *peaks = json_array(), *previous = NULL;
	uint32_t top = 0;

	for (uint32_t i = 0; i < curve->axis->n_buckets; i++) {
		double peak = peak_at(curve, i);
		/* A little is not nothing. */
		json_int_t level = peak > 0 ? MAX(llround(peak), 1) : 0;

		if (!is_recorded(curve, i))
			previous = json_null();
		else if (json_is_integer(previous) && json_integer_value(previous) == level)
			json_incref(previous);
		else
			previous = json_integer(level);
		json_array_append_new(peaks, previous);
		top = peak > peak_at(curve, top) ? i : top;
	}
	json_object_set_new(object, "peaks", peaks);
	put_integer(object, "peak_percent", json_integer_value(json_array_get(peaks, top)));

	double median = find_median(curve);

	if (peak_at(curve, top) >= MAX(median * SPIKE_FACTOR, median + SPIKE_POINTS))
		json_object_set_new(object, "spike", describe_spike(curve, top, median));
}
