#include "daemon/store/coverage.h"

#include "daemon/store/window.h"

static int window_compare_dates(const void *first, const void *second)
{
	const struct window *a = first, *b = second;

	return (a->since_unix_ns > b->since_unix_ns) - (a->since_unix_ns < b->since_unix_ns);
}

/* After the wall clock has stepped back, dates are out of order and can overlap. */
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

void coverage_describe(struct profile *profile, const GArray *windows,
		       const struct store_request *request)
{
	g_autoptr(GArray) periods = periods_in_order(windows, request->recent);
	struct profile_info info = {.kernel_hidden = !request->privileged};
	double swept_ns = 0, sweeps = 0;

	info.since_unix_ns = info.until_unix_ns =
		g_array_index(periods, struct window, 0).since_unix_ns;
	for (uint32_t i = 0; i < periods->len; i++) {
		const struct window *period = &g_array_index(periods, struct window, i);
		double length_ns = (double)(period->until_unix_ns - period->since_unix_ns);

		if (period->since_unix_ns > info.until_unix_ns + WINDOW_SLACK_NS)
			profile_add_gap(profile, &(struct profile_gap){info.until_unix_ns,
								       period->since_unix_ns});
		info.until_unix_ns = MAX(info.until_unix_ns, period->until_unix_ns);
		swept_ns += period->sweep_millihertz ? length_ns : 0;
		sweeps += length_ns * (double)period->sweep_millihertz / 1000;
	}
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
