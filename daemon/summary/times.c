#include "daemon/summary/times.h"

#include <math.h>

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

void put_integer(json_t *object, const char *key, uint64_t value)
{
	json_object_set_new_nocheck(object, key, json_integer(MIN(value, INT64_MAX)));
}

void put_percent(json_t *object, const char *key, uint64_t part, uint64_t whole)
{
	/* Further digits would only make the document longer, and slower to write and read. */
	json_object_set_new_nocheck(object, key,
				    json_real(round(percent_of(part, whole) * 1e4) / 1e4));
}

void put_flag(json_t *object, const char *key, bool flag)
{
	if (flag)
		json_object_set_new_nocheck(object, key, json_true());
}

void put_string(json_t *object, const char *key, const char *text)
{
	if (text)
		json_object_set_new_nocheck(object, key, json_string_nocheck(text));
}
