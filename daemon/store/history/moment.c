/* Answers a question about one moment: from the timeline if that has it, else from its window. */
#include "daemon/capture/clock.h"
#include "daemon/profile/testimony.h"
#include "daemon/store/history/parts.h"

/* NULL if the timeline does not reach the moment, or has no such thread then. */
static struct profile *ask_timeline(struct history *history, const struct selection *selection,
				    const struct viewer *viewer, GArray *testimonies)
{
	int64_t offset_ns = clock_unix_offset_ns(), at_ns = selection->until_unix_ns - offset_ns;
	struct capture_request request = {
		selection,
		*viewer,
		.until_ns = at_ns,
		.last_ns = selection->until_unix_ns - selection->since_unix_ns,
		.unix_offset_ns = offset_ns,
		.testimonies = testimonies,
	};
	uint32_t n_threads;

	if (at_ns <= (int64_t)capture_get_reach_ns(history->capture))
		return NULL;

	g_autoptr(profile_t) profile = capture_query(history->capture, &request, NULL);

	profile_threads(profile, &n_threads);
	return n_threads ? g_steal_pointer(&profile) : NULL;
}

struct profile *history_query_moment(struct history *history, const struct selection *selection,
				     const struct viewer *viewer, GArray **testimonies,
				     GError **error)
{
	g_autoptr(GArray) found = g_array_new(false, false, sizeof(struct testimony));
	struct profile *profile = ask_timeline(history, selection, viewer, found);
	struct selection instant = *selection;

	*testimonies = profile ? g_steal_pointer(&found) : NULL;
	instant.since_unix_ns = MAX(selection->until_unix_ns - 1, 1);
	instant.until_unix_ns = instant.since_unix_ns + 1;
	return profile ?: history_query(history, &instant, viewer, NULL, error);
}
