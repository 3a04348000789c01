/* FindStall. */
#include "daemon/capture/clock.h"
#include "daemon/profile/stalls.h"
#include "daemon/server/methods.h"

static const struct profile_stall *find_earliest(const struct profile *profile, uint64_t least_ns)
{
	const struct profile_stall *earliest = NULL;
	uint32_t count;
	const struct profile_stall *stalls = profile_stalls(profile, &count);

	for (uint32_t i = 0; i < count; i++)
		if (stalls[i].duration_ns >= least_ns &&
		    (!earliest || stalls[i].start_unix_ns < earliest->start_unix_ns))
			earliest = &stalls[i];
	return earliest;
}

/* Its ends are uncertain, so the middle; of a long one, a moment that the timeline surely has. */
static int64_t choose_moment(const struct profile_stall *stall, const struct profile_info *info)
{
	int64_t middle_ns = stall->start_unix_ns + (int64_t)(stall->duration_ns / 2);
	int64_t latest_ns = stall_end_unix_ns(stall) - (int64_t)stall->uncertainty_ns;
	int64_t recent_ns = info->since_unix_ns + (info->until_unix_ns - info->since_unix_ns) / 2;

	return MIN(MAX(middle_ns, MIN(recent_ns, latest_ns)), info->until_unix_ns);
}

static json_t *describe(const struct profile *profile, uint64_t least_ns)
{
	const struct profile_stall *stall = find_earliest(profile, least_ns);
	uint32_t n_threads;
	const struct profile_thread *threads = profile_threads(profile, &n_threads);
	uint64_t shortest_ns = UINT64_MAX;
	json_t *reply = json_object();

	for (uint32_t i = 0; i < n_threads; i++)
		shortest_ns = MIN(shortest_ns, threads[i].shortest_stall_ns ?: UINT64_MAX);
	if (shortest_ns != UINT64_MAX)
		json_object_set_new(reply, "shortest_stall_ns",
				    json_integer((json_int_t)shortest_ns));
	if (stall)
		json_object_set_new(reply, "at_unix_ns",
				    json_integer(choose_moment(stall, profile_get_info(profile))));
	return reply;
}

json_t *method_find_stall(struct call *call, GError **error)
{
	const json_t *least = call_get_parameter(call, "at_least_ns");
	struct selection selection = {0};
	struct capture_request request = {&selection, .unix_offset_ns = clock_unix_offset_ns()};

	if (least && json_integer_value(least) <= 0) {
		call_reject_parameter(call, "at_least_ns", "it must be a positive integer", error);
		return NULL;
	}
	if (!call_get_viewer(call, &request.viewer, error) ||
	    !call_get_selection(call, &selection, error))
		return NULL;
	request.last_ns = selection.last_ns ?: SELECTION_DEFAULT_LAST_NS;
	selection.states = selection.period_buckets = 0;
	selection.totals_only = true;

	g_autoptr(GError) cause = NULL;
	g_autoptr(profile_t) profile = capture_query(call_get_capture(call), &request, &cause);

	selection_clear(&selection);
	/* What does not match yet may come to. */
	if (!cause || g_error_matches(cause, CAPTURE_ERROR, CAPTURE_ERROR_NO_MATCH))
		return describe(profile, json_integer_value(least));
	methods_translate_error(cause, error);
	return NULL;
}
