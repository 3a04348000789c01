/* Answers a question from the timeline as far back as that reaches, and from the store before. */
#include "daemon/capture/clock.h"
#include "daemon/profile/lanes.h"
#include "daemon/profile/merge.h"
#include "daemon/store/history/parts.h"
#include "daemon/store/reader.h"

/* Far beyond any real period, and small enough that sums of them do not overflow. */
#define MAX_UNIX_NS (INT64_MAX / 2)
#define MAX_LAST_NS (INT64_MAX / 8)

/* A row takes about 100 bytes by the time it is in a report. */
#define MAX_ROWS ((size_t)6 << 20)
#define MAX_ROWS_UNPRIVILEGED ((size_t)1 << 20)

struct question {
	struct history *history;
	struct capture_request timeline;
	struct store_request store;
	struct history_status status;
	struct store_reader *reader;
	GError *no_match; /* the timeline's reason */
	GError *trouble;  /* with the store */
};

static void question_set_period(struct question *question, const struct selection *selection)
{
	struct store_request *store = &question->store;
	int64_t offset_ns = clock_unix_offset_ns(), now_ns = (int64_t)clock_now_ns() + offset_ns;
	int64_t until_ns =
		selection->until_unix_ns ? CLAMP(selection->until_unix_ns, 0, now_ns) : now_ns;
	int64_t last_ns =
		(int64_t)MIN(selection->last_ns ?: SELECTION_DEFAULT_LAST_NS, MAX_LAST_NS);
	bool up_to_now = until_ns == now_ns;

	store->by_age = !selection->since_unix_ns && !selection->until_unix_ns;
	store->slept_ns = (int64_t)clock_slept_ns();
	store->damage = history_listen_for_damage(question->history);
	store->unix_offset_ns = question->timeline.unix_offset_ns = offset_ns;
	store->since_unix_ns = selection->since_unix_ns
				       ? CLAMP(selection->since_unix_ns, 0, MAX_UNIX_NS)
				       : until_ns - last_ns;
	/* After a step back of the wall clock, the store has dates that are yet to come. */
	store->until_unix_ns =
		selection->until_unix_ns ? CLAMP(selection->until_unix_ns, 0, MAX_UNIX_NS) : now_ns;
	question->timeline.until_ns = up_to_now ? 0 : MAX(until_ns - offset_ns, 1);
	if (up_to_now && !selection->since_unix_ns)
		question->timeline.last_ns = last_ns;
	else
		question->timeline.since_ns = MAX(store->since_unix_ns - offset_ns, 0);
}

/* Leaves to the store the window in which the timeline begins, as only the store has all of it. */
static struct profile *question_ask_timeline(struct question *question)
{
	struct capture *capture = question->history->capture;
	struct capture_request *request = &question->timeline;
	int64_t since_ns = question->store.since_unix_ns - request->unix_offset_ns;
	uint64_t reach_ns = capture_get_reach_ns(capture);
	bool is_longer = since_ns < (int64_t)reach_ns;

	if (question->status.readable && !question->reader &&
	    (is_longer || !question->store.by_age))
		question->reader =
			store_reader_open(question->history->options.directory, &question->trouble);
	if (question->reader)
		store_reader_set_clock(question->reader, question->status.usage.unwritten_clock_ns);
	if (is_longer)
		request->since_ns = question->reader
					    ? store_reader_find_edge(question->reader, reach_ns)
					    : reach_ns;
	if (request->since_ns >= (request->until_ns ?: clock_now_ns()))
		return NULL;

	g_autoptr(profile_t) profile = capture_query(capture, request, &question->no_match);

	/* The timeline can have let go of its oldest part in between, which would leave a hole. */
	if (!question->reader || !is_longer ||
	    profile_get_info(profile)->since_unix_ns - request->unix_offset_ns <=
		    (int64_t)request->since_ns ||
	    capture_get_reach_ns(capture) == reach_ns)
		return g_steal_pointer(&profile);
	g_clear_error(&question->no_match);
	return question_ask_timeline(question);
}

static char *date_format(int64_t unix_ns)
{
	g_autoptr(GDateTime) date = g_date_time_new_from_unix_local(unix_ns / STORE_SECOND_NS);

	return g_date_time_format(date, "%F %T %Z");
}

static bool question_is_instant(const struct question *question)
{
	return question->store.until_unix_ns - question->store.since_unix_ns == 1;
}

static void question_explain_silence(const struct question *question, GError **error)
{
	const struct history_status *status = &question->status;
	g_autofree char *oldest = date_format(status->usage.since_unix_ns);
	const char *when = question_is_instant(question) ? "at that moment" : "in that period";

	if (question->trouble)
		g_set_error(error, CAPTURE_ERROR, CAPTURE_ERROR_FAILED,
			    "cannot read the history: %s; see profctl status",
			    question->trouble->message);
	else if (status->readable && status->usage.windows)
		g_set_error(error, CAPTURE_ERROR, CAPTURE_ERROR_NO_MATCH,
			    "nothing was recorded %s; history begins at %s, and has the "
			    "times when profd ran",
			    when, oldest);
	else
		g_set_error(error, CAPTURE_ERROR, CAPTURE_ERROR_NO_MATCH,
			    "nothing was recorded %s; see how far back history reaches "
			    "with profctl status",
			    when);
}

/* @profile, which is empty, tells what was searched. */
static void question_explain(struct question *question, const struct profile *profile,
			     bool met_hidden, GError **error)
{
	const struct selection *selection = question->store.selection;
	g_autofree char *since = date_format(profile_get_info(profile)->since_unix_ns);
	g_autofree char *until = date_format(profile_get_info(profile)->until_unix_ns);
	bool privileged = question->store.privileged;

	if (g_error_matches(question->no_match, CAPTURE_ERROR, CAPTURE_ERROR_DENIED) ||
	    (met_hidden && (selection->pid || selection->tid)))
		capture_set_denied(selection, error);
	else if (question_is_instant(question) && g_str_equal(since, until))
		g_set_error(
			error, CAPTURE_ERROR, CAPTURE_ERROR_NO_MATCH,
			"nothing matched: no such %s at %s; see what there was with profctl ps%s",
			privileged ? "thread" : "thread of yours", until,
			privileged ? "" : ", or use sudo");
	else
		g_set_error(error, CAPTURE_ERROR, CAPTURE_ERROR_NO_MATCH,
			    "nothing matched: no such %s from %s to %s; see what there was with "
			    "profctl ps%s",
			    privileged ? "thread" : "thread of yours", since, until,
			    privileged ? "" : ", or use sudo");
}

static struct profile *question_answer(struct question *question, GError **error)
{
	bool is_leased = question->timeline.lease != NULL;
	g_autoptr(profile_t) recent =
		is_leased ? capture_query(question->history->capture, &question->timeline,
					  &question->no_match)
			  : question_ask_timeline(question);
	struct store_answer answer = {0};
	uint32_t n_threads = 0;

	question->store.recent = recent;
	question->store.max_rows = question->store.privileged ? MAX_ROWS : MAX_ROWS_UNPRIVILEGED;
	if (question->reader)
		store_reader_read(question->reader, &question->store, &answer, &question->trouble);

	bool from_store = answer.profile != NULL;
	g_autoptr(profile_t) profile = from_store ? answer.profile : g_steal_pointer(&recent);

	if (answer.too_large) {
		g_set_error(error, CAPTURE_ERROR, CAPTURE_ERROR_FAILED,
			    "the period holds too many threads and stacks to add up; choose a "
			    "shorter one, or fewer processes");
		return NULL;
	}
	if (profile)
		profile_threads(profile, &n_threads);
	if (n_threads)
		return g_steal_pointer(&profile);
	if (!profile || question->trouble)
		question_explain_silence(question, error);
	else if (!from_store && !question->timeline.until_ns)
		g_propagate_error(error, g_steal_pointer(&question->no_match));
	else
		question_explain(question, profile, answer.met_hidden, error);
	return NULL;
}

static struct profile *history_ask(struct history *history, const struct capture_request *request,
				   GError **error)
{
	const struct viewer *viewer = &request->viewer;
	struct question question = {
		history,
		*request,
		{request->selection, viewer->privileged, viewer->uid, viewer->gid}};

	history_get_status(history, &question.status);
	question_set_period(&question, request->selection);

	struct profile *profile = question_answer(&question, error);

	store_reader_close(question.reader);
	if (question.trouble)
		history_note_read_error(history, question.trouble, question.status.generation);
	g_clear_error(&question.trouble);
	g_clear_error(&question.no_match);
	return profile;
}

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
