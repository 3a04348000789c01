#include "daemon/profile/series.h"

#include "daemon/profile/duration.h"

#include <math.h>

#define GRAIN_NS ((double)NS_PER_S)
/* Shares closer than this are one run: a sleeping thread then takes one point, not a row of them.
 */
#define LIKE_SHARES (SERIES_WHOLE / 10000)

struct bucket {
	float share;
	float peak;
	uint32_t peak_ms;
};

/* One thread in one state. Peaks are taken over cells, of which a bucket has a whole number. */
struct track {
	double cell; /* the one being filled */
	double cell_share;
	struct bucket buckets[];
};

struct series {
	struct profile_axis axis;
	double bucket_ns;
	double cells_per_bucket;
	GPtrArray *tracks; /* by thread, then state; NULL where there is no time */
};

struct series *series_new(const struct profile_axis *axis)
{
	struct series series = {*axis};

	if (!axis->n_buckets || axis->until_unix_ns <= axis->since_unix_ns)
		return NULL;
	series.axis.n_buckets = MIN(axis->n_buckets, SERIES_MAX_BUCKETS);
	series.bucket_ns =
		(double)(axis->until_unix_ns - axis->since_unix_ns) / series.axis.n_buckets;
	series.cells_per_bucket = MAX(round(series.bucket_ns / GRAIN_NS), 1);
	series.tracks = g_ptr_array_new_with_free_func(g_free);
	return g_memdup2(&series, sizeof(series));
}

void series_free(struct series *series)
{
	if (!series)
		return;
	g_ptr_array_unref(series->tracks);
	g_free(series);
}

static void **series_slot(struct series *series, uint32_t thread, enum thread_state state)
{
	size_t index = (size_t)thread * N_THREAD_STATES + state;

	if (index >= series->tracks->len)
		g_ptr_array_set_size(series->tracks, (int)index + 1);
	return &series->tracks->pdata[index];
}

static struct track *series_track(struct series *series, uint32_t thread, enum thread_state state)
{
	void **slot = series_slot(series, thread, state);

	if (!*slot)
		*slot = g_malloc0(sizeof(struct track) +
				  series->axis.n_buckets * sizeof(struct bucket));
	return *slot;
}

void series_renumber(struct series *series, const uint32_t *numbers)
{
	if (!series)
		return;

	g_autoptr(GPtrArray) old = series->tracks;

	series->tracks = g_ptr_array_new_full(old->len, g_free);
	for (uint32_t i = 0; i < old->len; i++) {
		uint32_t thread = numbers[i / N_THREAD_STATES];

		if (old->pdata[i] && thread != UINT32_MAX)
			*series_slot(series, thread, i % N_THREAD_STATES) =
				g_steal_pointer(&old->pdata[i]);
	}
}

/* A place is a time in buckets from the start of the axis. */
static double series_place(const struct series *series, int64_t unix_ns)
{
	return (double)(unix_ns - series->axis.since_unix_ns) / series->bucket_ns;
}

static void track_raise(struct track *track, const struct series *series, double place, double peak)
{
	if (place < 0 || place >= series->axis.n_buckets)
		return;

	struct bucket *bucket = &track->buckets[(size_t)place];

	if (peak > bucket->peak) {
		bucket->peak = (float)peak;
		bucket->peak_ms =
			MIN((place - floor(place)) * series->bucket_ns / NS_PER_MS, UINT32_MAX);
	}
}

static void track_fill_cell(struct track *track, const struct series *series, double cell,
			    double share)
{
	track->cell_share = share + (cell == track->cell ? track->cell_share : 0);
	track->cell = cell;
	track_raise(track, series, (cell + 0.5) / series->cells_per_bucket, track->cell_share);
}

/* @from and @to are places within one bucket. The cells between the ends are all alike. */
static void track_fill(struct track *track, const struct series *series, double from, double to,
		       double share)
{
	double start = from * series->cells_per_bucket, end = to * series->cells_per_bucket;
	double first = floor(start), last = ceil(end) - 1;

	track->buckets[(size_t)from].share += (float)((to - from) * share);
	track_fill_cell(track, series, first, (MIN(end, first + 1) - start) * share);
	if (last > first + 1)
		track_fill_cell(track, series, first + 1, share);
	if (last > first)
		track_fill_cell(track, series, last, (end - last) * share);
}

void series_add(struct series *series, uint32_t thread, enum thread_state state,
		int64_t since_unix_ns, int64_t until_unix_ns, double ns)
{
	if (!series || ns <= 0 || until_unix_ns <= since_unix_ns)
		return;

	double share = ns / (double)(until_unix_ns - since_unix_ns);
	double from = MAX(series_place(series, since_unix_ns), 0);
	double to = MIN(series_place(series, until_unix_ns), series->axis.n_buckets);

	while (from < to) {
		double next = MIN(floor(from) + 1, to);

		track_fill(series_track(series, thread, state), series, from, next, share);
		from = next;
	}
}

void series_add_peak(struct series *series, uint32_t thread, enum thread_state state,
		     int64_t unix_ns, uint32_t peak)
{
	if (series)
		track_raise(series_track(series, thread, state), series,
			    series_place(series, unix_ns), (double)peak / SERIES_WHOLE);
}

void series_add_point(struct series *series, uint32_t thread, const struct profile_axis *axis,
		      const struct profile_point *point)
{
	int64_t bucket_ns = (axis->until_unix_ns - axis->since_unix_ns) / axis->n_buckets;

	for (uint32_t i = 0; i < point->n_buckets; i++) {
		int64_t since_ns = axis->since_unix_ns + (point->bucket + i) * bucket_ns;

		series_add(series, thread, point->state, since_ns, since_ns + bucket_ns,
			   (double)bucket_ns * point->mean / SERIES_WHOLE);
		series_add_peak(series, thread, point->state,
				since_ns + point->peak_ms * (int64_t)NS_PER_MS, point->peak);
	}
}

static uint32_t share_round(double share)
{
	return MIN(round(share * SERIES_WHOLE), INT32_MAX);
}

/* Only level buckets join a run, since each peak has a time of its own. */
static bool point_continues(const struct profile_point *run, const struct profile_point *next)
{
	return run->n_buckets && run->bucket + run->n_buckets == next->bucket &&
	       MAX(run->peak, next->peak) - MIN(run->mean, next->mean) < LIKE_SHARES;
}

static void track_write(const struct track *track, uint32_t n_buckets, struct profile_point run,
			struct profile *profile)
{
	for (uint32_t i = 0; i < n_buckets; i++) {
		const struct bucket *bucket = &track->buckets[i];
		struct profile_point point = {run.series,
					      run.thread,
					      run.state,
					      i,
					      1,
					      share_round(bucket->share),
					      share_round(MAX(bucket->peak, bucket->share)),
					      bucket->peak_ms};

		if (!point.peak)
			continue;
		if (point_continues(&run, &point)) {
			run.n_buckets++;
			continue;
		}
		if (run.n_buckets)
			profile_add_point(profile, &run);
		run = point;
	}
	if (run.n_buckets)
		profile_add_point(profile, &run);
}

void series_write(struct series *series, struct profile *profile, enum series_id id)
{
	struct profile_info info = *profile_get_info(profile);

	if (!series)
		return;
	info.axes[id] = series->axis;
	profile_set_info(profile, &info);
	for (uint32_t i = 0; i < series->tracks->len; i++) {
		struct profile_point run = {id, i / N_THREAD_STATES, i % N_THREAD_STATES};

		if (series->tracks->pdata[i])
			track_write(series->tracks->pdata[i], series->axis.n_buckets, run, profile);
	}
}
