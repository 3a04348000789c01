#include "client/query/stall_watch.h"

#include "client/cli/errors.h"
#include "client/process/interrupts.h"
#include "client/query/sampling.h"
#include "daemon/profile/duration.h"
#include "daemon/profile/encoding.h"

/* The timeline remembers, so asking more often would only have the answer a little sooner. */
#define POLL_NS (500 * NS_PER_MS)

/* Each question goes over old ground, for a stall that was not yet known to be one. */
#define OVERLAP_NS (2 * NS_PER_S)

/* By then the lease's rate shows in what can be seen. */
#define SETTLED_NS (3 * NS_PER_S)

struct watch {
	struct remote *remote;
	struct source *source;
	int64_t start_us;
	uint64_t asked_ns; /* since the start */
	bool warned;
	uint64_t shortest_ns; /* that could be seen, by the latest answer; 0: none could */
};

static uint64_t watch_elapsed_ns(const struct watch *watch)
{
	return (g_get_monotonic_time() - watch->start_us) * 1000;
}

static bool watch_ask(struct watch *watch, GError **error)
{
	struct source *source = watch->source;
	struct selection lately = source->selection;
	uint64_t now_ns = watch_elapsed_ns(watch);

	lately.last_ns = MAX(MIN(now_ns, now_ns - watch->asked_ns + OVERLAP_NS), 1);
	watch->asked_ns = now_ns;

	json_auto_t *reply =
		remote_call(watch->remote, PROTOCOL_INTERFACE ".FindStall",
			    json_pack("{so sI}", "selection", selection_to_json(&lately),
				      "at_least_ns", (json_int_t)source->stall_ns),
			    REMOTE_QUERY_TIMEOUT_MS, error);

	source->at_unix_ns = json_integer_value(json_object_get(reply, "at_unix_ns"));
	watch->shortest_ns = json_integer_value(json_object_get(reply, "shortest_stall_ns"));
	return reply != NULL;
}

/* Why no stall as short as was asked for would be seen; NULL if one would. */
static char *watch_describe_blindness(const struct watch *watch)
{
	g_autofree char *shortest = duration_format(watch->shortest_ns);

	if (!watch->shortest_ns)
		return g_strdup("no thread that matches has been seen returning to an idle wait, "
				"so none can be seen to stall");
	if (watch->shortest_ns > watch->source->stall_ns)
		return g_strdup_printf("stalls shorter than %s can go unseen here", shortest);
	return NULL;
}

static void watch_warn(struct watch *watch)
{
	g_autofree char *blindness = watch_describe_blindness(watch);

	if (!blindness || watch->warned || watch->asked_ns < SETTLED_NS)
		return;
	watch->warned = true;
	notice("%s; still waiting", blindness);
}

static bool watch_give_up(const struct watch *watch, const char *reason, GError **error)
{
	g_autofree char *least = duration_format(watch->source->stall_ns);
	g_autofree char *elapsed = duration_format(watch->asked_ns);
	g_autofree char *blindness = watch->warned ? NULL : watch_describe_blindness(watch);

	g_set_error(error, CLIENT_ERROR, CLIENT_ERROR_NO_MATCH,
		    "%sno stall of %s or more was seen in %s; %s", reason, least, elapsed,
		    blindness ?: "profctl report --section stalls lists earlier ones");
	return false;
}

/* Whatever ends the wait, there is a last look first. */
static bool watch_run(struct watch *watch, int interrupt_fd, GError **error)
{
	const struct source *source = watch->source;
	uint64_t limit_ns = source->duration_ns ?: UINT64_MAX;

	for (;;) {
		uint64_t left_ns = limit_ns - MIN(watch_elapsed_ns(watch), limit_ns);
		bool interrupted = becomes_readable(interrupt_fd,
						    (int)(MIN(left_ns, POLL_NS) / NS_PER_MS + 1));
		json_auto_t *lease = remote_call(watch->remote, PROTOCOL_INTERFACE ".CheckLease",
						 NULL, REMOTE_QUICK_TIMEOUT_MS, error);

		if (!lease || !watch_ask(watch, error))
			return false;
		if (source->at_unix_ns)
			return true;
		if (interrupted)
			return watch_give_up(watch, "interrupted: ", error);
		if (json_is_false(json_object_get(lease, "alive")))
			return watch_give_up(watch, "the target exited: ", error);
		if (watch->asked_ns >= limit_ns)
			return watch_give_up(watch, "", error);
		watch_warn(watch);
	}
}

bool stall_watch(struct remote *remote, struct source *source, const char *announcement,
		 GError **error)
{
	g_autofree char *least = duration_format(source->stall_ns);
	struct interrupts interrupts;

	if (!sample_attach(remote, &source->selection, 0, error) ||
	    !interrupts_open(&interrupts, error))
		return false;

	struct watch watch = {remote, source, g_get_monotonic_time()};

	if (announcement)
		notice("%s", announcement);
	notice("waiting for a stall of %s or more; Ctrl-C gives up", least);

	bool found = watch_run(&watch, interrupts.fd, error);

	interrupts_close(&interrupts);
	return found;
}
