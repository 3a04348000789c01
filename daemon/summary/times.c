#include "daemon/summary/times.h"

uint64_t times_measure(const struct times *times, enum report_sort sort)
{
	switch (sort) {
	case SORT_RUNNING:
		return times_running(times);
	case SORT_RUNNABLE:
		return times->weights[STATE_RUNNABLE];
	case SORT_BLOCKED:
		return times_blocked(times);
	case SORT_SPINNING:
		return times->weights[STATE_SPINNING];
	case SORT_WAITING:
		return times->weights[STATE_WAITING];
	case SORT_SAMPLES:
		return times->samples;
	default:
		return times_total(times);
	}
}

void put_shares(json_t *object, const struct times *times, const struct times *whole)
{
	uint64_t total = times_total(times), running = times_running(times);

	put_percent(object, "percent", total, times_total(whole));
	put_percent(object, "running_percent", running, times_total(whole));
	put_percent(object, "blocked_percent", total - running, times_total(whole));
}

uint64_t period_duration_ns(const struct profile_info *info)
{
	if (info->since_unix_ns <= 0 || info->until_unix_ns < info->since_unix_ns)
		return 0;
	return info->until_unix_ns - info->since_unix_ns;
}

uint64_t period_covered_ns(const struct profile *profile)
{
	return period_duration_ns(profile_get_info(profile)) ? profile_covered_ns(profile) : 0;
}
