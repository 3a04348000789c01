#include "daemon/store/coverage.h"

#include "daemon/profile/order.h"
#include "daemon/store/window.h"

static int window_compare_dates(const void *first, const void *second)
{
	const struct window *a = first, *b = second;

	return COMPARE(a->since_unix_ns, b->since_unix_ns);
}

/* After the wall clock has stepped back, dates are out of order. */
static GArray *periods_in_order(const GArray *windows, const struct profile *recent)
{
	GArray *periods = g_array_copy((GArray *)windows);

	if (recent) {
		const struct profile_info *info = profile_get_info(recent);
		struct window period = {.since_unix_ns = info->since_unix_ns,
					.until_unix_ns = info->until_unix_ns,
					.sweep_millihertz =
						(int64_t)(info->quality.sweep_hz * 1000)};

		g_array_append_val(periods, period);
	}
	g_array_sort(periods, window_compare_dates);
	return periods;
}

static bool dates_overlap(const GArray *windows, const struct profile *recent)
{
	g_autoptr(GArray) periods = periods_in_order(windows, recent);
	const struct window *all = (const void *)periods->data;

	for (uint32_t i = 1; i < periods->len; i++) {
		if (all[i - 1].until_unix_ns > all[i].since_unix_ns + WINDOW_SLACK_NS)
			return true;
	}
	return false;
}

void coverage_separate(GArray *windows, const struct profile *recent, int64_t shift_ns)
{
	if (!dates_overlap(windows, recent))
		return;

	int64_t next_unix_ns = recent ? profile_get_info(recent)->since_unix_ns : INT64_MAX / 2;
	int64_t next_ns = recent ? next_unix_ns - shift_ns : INT64_MAX / 2;

	for (uint32_t i = windows->len; i-- > 0;) {
		struct window *window = &g_array_index(windows, struct window, i);

		if (window->begin_ns >= next_ns) {
			window_date(window, shift_ns);
			continue;
		}
		if (window->until_unix_ns > next_unix_ns + WINDOW_SLACK_NS)
			window_date(window, next_unix_ns - next_ns);
		if (!window_has_dates(window))
			continue;
		next_unix_ns = window->since_unix_ns;
		next_ns = window->begin_ns;
	}
}

static void coverage_add_gap(struct profile *profile, int64_t since_unix_ns, int64_t until_unix_ns)
{
	if (until_unix_ns > since_unix_ns + WINDOW_SLACK_NS)
		profile_add_gap(profile, &(struct profile_gap){since_unix_ns, until_unix_ns});
}

void coverage_describe(struct profile *profile, const GArray *windows,
		       const struct store_request *request)
{
	g_autoptr(GArray) periods = periods_in_order(windows, request->recent);
	struct profile_info info = {.kernel_hidden = !request->privileged};
	double swept_ns = 0, sweeps = 0;
	int64_t reached_ns = g_array_index(periods, struct window, 0).since_unix_ns;

	info.since_unix_ns = info.until_unix_ns = reached_ns;
	for (uint32_t i = 0; i < periods->len; i++) {
		const struct window *period = &g_array_index(periods, struct window, i);
		double length_ns = (double)(period->until_unix_ns - period->since_unix_ns);

		info.until_unix_ns = MAX(info.until_unix_ns, period->until_unix_ns);
		if (period->damaged)
			continue;
		coverage_add_gap(profile, reached_ns, period->since_unix_ns);
		reached_ns = MAX(reached_ns, period->until_unix_ns);
		swept_ns += period->sweep_millihertz ? length_ns : 0;
		sweeps += length_ns * (double)period->sweep_millihertz / 1000;
	}
	coverage_add_gap(profile, reached_ns, info.until_unix_ns);
	info.quality.sweep_hz = swept_ns > 0 ? sweeps / swept_ns : 0;
	profile_set_info(profile, &info);
}

void coverage_count_quality(struct profile *profile)
{
	uint32_t n_threads, n_entries;
	const struct profile_thread *threads = profile_threads(profile, &n_threads);
	const struct profile_entry *entries = profile_entries(profile, &n_entries);
	struct profile_info info = *profile_get_info(profile);
	double running_ns = 0, cpu_samples = 0;

	for (uint32_t i = 0; i < n_threads; i++)
		info.quality.lost += threads[i].lost;
	for (uint32_t i = 0; i < n_entries; i++) {
		if (entries[i].truncation)
			info.quality.truncated_by[entries[i].truncation - 1] += entries[i].samples;
		if (thread_state_is_on_cpu(entries[i].state)) {
			running_ns += (double)entries[i].ns;
			cpu_samples += (double)entries[i].samples;
		}
	}
	info.quality.cpu_hz = running_ns > 0 ? cpu_samples * STORE_SECOND_NS / running_ns : 0;
	profile_set_info(profile, &info);
	profile_count_quality(profile);
}
