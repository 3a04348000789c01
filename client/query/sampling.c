#include "client/query/sampling.h"

#include "client/cli/errors.h"
#include "client/output/progress.h"
#include "client/process/child.h"
#include "client/process/interrupts.h"
#include "daemon/profile/duration.h"
#include "daemon/profile/encoding.h"

#define TICK_MS 100

bool sample_attach(struct remote *remote, const struct selection *selection,
		   unsigned int frequency_hz, GError **error)
{
	json_t *parameters = json_pack("{s:o}", "selection", selection_to_json(selection));

	if (frequency_hz)
		json_object_set_new(parameters, "frequency_hz", json_integer(frequency_hz));

	json_auto_t *reply = remote_call(remote, PROTOCOL_INTERFACE ".Attach", parameters,
					 REMOTE_QUERY_TIMEOUT_MS, error);
	int granted_hz = (int)json_integer_value(json_object_get(reply, "frequency_hz"));

	if (reply && granted_hz != (int)frequency_hz)
		notice("--freq %u is above your limit, so sampling at %d Hz; root and the group "
		       "profd may go higher",
		       frequency_hz, granted_hz);
	return reply != NULL;
}

enum ending {
	ENDING_TIME_UP,
	ENDING_INTERRUPTED,
	ENDING_TARGET_GONE,
	ENDING_FAILED,
};

static uint64_t ns_since(int64_t start_us)
{
	return (g_get_monotonic_time() - start_us) * 1000;
}

/* Only a target named by number is gone for good: another process can come to match a name. */
static enum ending await_duration(struct remote *remote, bool by_number, int interrupt_fd,
				  uint64_t duration_ns, GError **error)
{
	int64_t start_us = g_get_monotonic_time();

	for (uint64_t done_ns = 0; done_ns < duration_ns; done_ns = ns_since(start_us)) {
		progress_draw("Sampling", done_ns, duration_ns);
		if (becomes_readable(interrupt_fd,
				     (int)MIN((duration_ns - done_ns) / NS_PER_MS + 1, TICK_MS)))
			return ENDING_INTERRUPTED;

		json_auto_t *lease = remote_call(remote, PROTOCOL_INTERFACE ".CheckLease", NULL,
						 REMOTE_QUICK_TIMEOUT_MS, error);

		if (!lease)
			return ENDING_FAILED;
		if (by_number && json_is_false(json_object_get(lease, "alive")))
			return ENDING_TARGET_GONE;
	}
	return ENDING_TIME_UP;
}

static bool sample_for_duration(struct remote *remote, const struct source *source,
				const char *announcement, GError **error)
{
	const struct selection *selection = &source->selection;
	struct interrupts interrupts;

	if (!interrupts_open(&interrupts, error))
		return false;
	if (announcement)
		notice("%s", announcement);

	int64_t start_us = g_get_monotonic_time();
	enum ending ending = await_duration(remote, selection->pid || selection->tid, interrupts.fd,
					    source->duration_ns, error);
	g_autofree char *elapsed = duration_format(ns_since(start_us));

	progress_erase();
	interrupts_close(&interrupts);
	if (ending == ENDING_INTERRUPTED)
		notice("interrupted after %s; this is what there is", elapsed);
	else if (ending == ENDING_TARGET_GONE)
		notice("the target exited after %s", elapsed);
	return ending != ENDING_FAILED;
}

static bool run_command(struct child *child, const char *announcement, GError **error)
{
	struct interrupts interrupts;

	if (!interrupts_open(&interrupts, error))
		return false;

	bool released = child_release(child, error);

	if (released && announcement)
		notice("%s", announcement);
	if (released)
		interrupts_await_child(&interrupts, child);
	interrupts_close(&interrupts);
	if (released)
		child_report_end(child);
	return released;
}

bool sample_afresh(struct remote *remote, struct source *source, const char *announcement,
		   struct launch **launched, GError **error)
{
	struct selection *selection = &source->selection;

	if (!source->command)
		return sample_attach(remote, selection, source->frequency_hz, error) &&
		       sample_for_duration(remote, source, announcement, error);

	struct launch *launch = *launched = launch_new(source->command, source->as_typed);
	g_autoptr(child_t) child = child_new(launch->argv, launch->environment, error);

	if (!child || !launch_watch(launch, child_get_pid(child), error))
		return false;
	selection->pid = child_get_pid(child);
	selection->children = selection->after_exec = true;

	/* Other criteria wait for the query: a name says nothing before the exec. */
	struct selection family = {.pid = selection->pid, .children = true, .after_exec = true};

	return sample_attach(remote, &family, source->frequency_hz, error) &&
	       run_command(child, announcement, error);
}
