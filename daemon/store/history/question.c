/* Answers a question from the timeline as far back as that reaches, and from the store before. */
#include "daemon/capture/clock.h"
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
	g_autofree char *when = question_is_instant(question) && g_str_equal(since, until)
					? g_strdup_printf("at %s", until)
					: g_strdup_printf("from %s to %s", since, until);
	bool privileged = question->store.privileged;

	if (g_error_matches(question->no_match, CAPTURE_ERROR, CAPTURE_ERROR_DENIED) ||
	    (met_hidden && (selection->pid || selection->tid)))
		capture_set_denied(selection, error);
	else
		g_set_error(error, CAPTURE_ERROR, CAPTURE_ERROR_NO_MATCH,
			    "nothing matched: no such %s %s; see what there was with profctl ps%s",
			    privileged ? "thread" : "thread of yours", when,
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

struct profile *history_ask(struct history *history, const struct capture_request *request,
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
