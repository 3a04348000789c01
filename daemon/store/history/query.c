/* What clients ask of history: a period with the last minutes beside it, or a run of windows. */
#include "daemon/profile/lanes.h"
#include "daemon/profile/merge.h"
#include "daemon/store/history/parts.h"
#include "daemon/store/reader.h"

/* Gives @profile the series of @recent, as far as they have the same threads. */
static void profile_adopt_recent(struct profile *profile, const struct profile *recent,
				 const struct selection *selection)
{
	g_autoptr(merger_t) merger = merger_new(profile, false);
	struct profile_info info = *profile_get_info(profile);
	uint32_t n_points;
	const struct profile_point *points = profile_points(recent, &n_points);

	info.axes[SERIES_RECENT] = profile_get_info(recent)->axes[SERIES_PERIOD];
	profile_set_info(profile, &info);
	for (uint32_t i = 0; i < n_points; i++) {
		struct profile_point point = points[i];

		point.series = SERIES_RECENT;
		point.thread = merger_find_thread(merger, recent, point.thread);
		if (point.thread != MERGER_ABSENT && point.state != STATE_SPINNING &&
		    point.state != STATE_WAITING && selection_matches_state(selection, point.state))
			profile_add_point(profile, &point);
	}
}

/* The question itself, and the one about the last minutes for its first screen. */
enum {
	ASK_PERIOD,
	ASK_RECENT,
	N_ASKS
};

struct asking {
	struct history *history;
	struct capture_request requests[N_ASKS];
	GError **error;
	struct profile *answers[N_ASKS];
};

static void asking_run(void *data, uint32_t ask, G_GNUC_UNUSED unsigned int lane)
{
	struct asking *asking = data;

	if (!asking->requests[ask].is_fresh || asking->answers[ASK_PERIOD])
		asking->answers[ask] = history_ask(asking->history, &asking->requests[ask],
						   ask == ASK_PERIOD ? asking->error : NULL);
}

static struct profile *history_ask_both(struct history *history, const struct selection *selection,
					const struct viewer *viewer,
					const struct capture_lease *lease, GError **error)
{
	struct selection lately = *selection;

	lately.since_unix_ns = lately.until_unix_ns = 0;
	lately.last_ns = SERIES_RECENT_NS;
	lately.cmdline = NULL;
	lately.states = 0;
	lately.totals_only = true;
	lately.period_buckets = selection->recent_buckets;

	/* A question up to now brings the threads up to date for both, so it goes first. */
	bool up_to_now = !selection->until_unix_ns;
	struct asking asking = {
		history,
		{{selection, *viewer, lease}, {&lately, *viewer, .is_fresh = up_to_now}},
		error};

	lanes_run(selection->recent_buckets ? N_ASKS : 1, asking_run, &asking, !up_to_now);

	g_autoptr(profile_t) recent = asking.answers[ASK_RECENT];

	if (asking.answers[ASK_PERIOD] && recent)
		profile_adopt_recent(asking.answers[ASK_PERIOD], recent, selection);
	return asking.answers[ASK_PERIOD];
}

struct profile *history_query(struct history *history, const struct selection *selection,
			      const struct viewer *viewer, const struct capture_lease *lease,
			      GError **error)
{
	bool by_number = selection->pid || selection->tid;
	bool by_label =
		selection->comm || selection->unit || selection->cgroup || selection->container;
	g_autoptr(GError) cause = NULL;

	/* What there is from before its exclusion would pass for the present. */
	if (by_number && !selection->until_unix_ns &&
	    capture_find_exclusion(history->capture, selection, viewer, error))
		return NULL;

	struct profile *profile = history_ask_both(history, selection, viewer, lease, &cause);

	if (g_error_matches(cause, CAPTURE_ERROR, CAPTURE_ERROR_NO_MATCH) &&
	    (by_number || by_label) &&
	    capture_find_exclusion(history->capture, selection, viewer, error))
		return NULL;
	if (cause)
		g_propagate_error(error, g_steal_pointer(&cause));
	return profile;
}

bool history_read_run(struct history *history, struct store_cursor after, bool partial,
		      struct store_run *run, GError **error)
{
	struct store_run_request request = {after, partial, history_listen_for_damage(history)};
	struct history_status status;
	g_autoptr(GError) trouble = NULL;

	history_get_status(history, &status);
	if (!status.readable) {
		g_set_error(error, CAPTURE_ERROR, CAPTURE_ERROR_FAILED, "%s",
			    status.enabled
				    ? "the daemon cannot read its history; see profctl status"
				    : "the daemon stores no history; set history = yes");
		return false;
	}

	g_autoptr(store_reader_t) reader = store_reader_open(history->options.directory, &trouble);

	if (reader && store_reader_read_run(reader, &request, run, &trouble))
		return true;
	history_note_read_error(history, trouble, status.generation);
	g_set_error(error, CAPTURE_ERROR, CAPTURE_ERROR_FAILED,
		    "cannot read the history: %s; see profctl status", trouble->message);
	return false;
}
