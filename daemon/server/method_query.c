/* Report, Stacks and GetProfile. */
#include "daemon/capture/clock.h"
#include "daemon/profile/encoding.h"
#include "daemon/server/question.h"
#include "daemon/summary/findings/findings.h"
#include "daemon/summary/snapshot/recollection.h"

/* Long enough for a running thread to have a sample in it. */
#define STACKS_DEFAULT_LAST_NS NS_PER_S

/* Listing every path takes memory for each of their frames, long before the reply is measured. */
#define MAX_LISTED_FRAMES (UINT64_C(1) << 25)
#define MAX_LISTED_FRAMES_UNPRIVILEGED (UINT64_C(1) << 22)
#define FRAMES_PER_TREE_ROW 32 /* it is an object, where a frame is a pointer */

/* A daemon that has only just met a stuck thread would otherwise miss an old deadlock. */
static struct profile *ask_until_sure(const struct question *question, GError **error)
{
	g_autoptr(profile_t) profile = question_ask(question, error);
	uint64_t doubt_ns = profile ? findings_doubt_ns(profile) : 0;

	if (!doubt_ns)
		return g_steal_pointer(&profile);
	g_usleep(doubt_ns / NS_PER_US + 1);
	return question_ask(question, error);
}

static bool report_fits(const struct profile *profile, const struct report_options *options,
			bool privileged, GError **error)
{
	uint32_t n_stacks, n_entries, n_threads;
	const struct profile_stack *stacks = profile_stacks(profile, &n_stacks);
	const struct profile_entry *entries = profile_entries(profile, &n_entries);
	bool has_cutoff =
		options->n_cutoff_fields ? options->cutoff.percent > 0 : options->abridged;
	uint64_t n_frames = 0;

	if (has_cutoff || options->brief ||
	    !(options->sections &
	      (1U << SECTION_PATHS | 1U << SECTION_TOP_DOWN | 1U << SECTION_BOTTOM_UP)))
		return true;

	g_autofree uint32_t *depths = g_new0(uint32_t, n_stacks);

	for (uint32_t i = STACK_EMPTY + 1; i < n_stacks; i++)
		depths[i] = depths[stacks[i].caller] + 1;
	for (uint32_t i = 0; i < n_entries; i++)
		n_frames += depths[entries[i].stack];
	profile_threads(profile, &n_threads);

	uint64_t size = n_frames;

	if (options->sections & 1U << SECTION_TOP_DOWN)
		size = MAX(size,
			   FRAMES_PER_TREE_ROW * MIN(n_frames, (uint64_t)n_stacks * n_threads));
	if (options->sections & 1U << SECTION_BOTTOM_UP)
		size = FRAMES_PER_TREE_ROW * n_frames;
	if (size <= (privileged ? MAX_LISTED_FRAMES : MAX_LISTED_FRAMES_UNPRIVILEGED))
		return true;
	g_set_error(error, VARLINK_ERROR, VARLINK_ERROR_LIMIT,
		    "the report is too large, with %" G_GUINT64_FORMAT
		    " frames in its call paths; give a --cutoff, a shorter --last or fewer threads",
		    n_frames);
	return false;
}

json_t *method_report(struct call *call, GError **error)
{
	g_auto(question_t) question = {0};
	struct report_options options;

	if (!question_read_with_options(&question, call, &options, error))
		return NULL;

	g_autoptr(profile_t) profile = ask_until_sure(&question, error);
	g_autoptr(profile_t) whole = NULL;

	if (!profile || !question_prune(&question, &profile, &whole, error) ||
	    !report_fits(profile, &options, question.viewer.privileged, error))
		return NULL;
	options.origin.whole = whole;
	return json_pack("{s:o}", "report",
			 question_put_exclusions(&question, report_build(profile, &options)));
}

static json_t *stacks_now(const struct question *question, struct snapshot_options options,
			  GError **error)
{
	g_autoptr(profile_t) profile = ask_until_sure(question, error);
	g_autoptr(profile_t) whole = NULL;
	g_autoptr(GError) cause = NULL;

	if (!profile || !question_prune(question, &profile, &whole, error))
		return NULL;
	options.origin.whole = whole;

	json_t *snapshot = snapshot_build(profile, &options, &cause);

	if (cause)
		methods_translate_error(cause, error);
	return snapshot;
}

static json_t *stacks_then(struct question *question, const struct snapshot_options *options,
			   GError **error)
{
	struct call *call = question->call;
	int64_t at_unix_ns = json_integer_value(call_get_parameter(call, "at_unix_ns"));
	struct selection *selection = &question->selection;
	g_autoptr(GArray) testimonies = NULL;
	g_autoptr(GError) cause = NULL;

	if (at_unix_ns <= 1 || at_unix_ns > (int64_t)clock_read_ns(CLOCK_REALTIME)) {
		call_reject_parameter(call, "at_unix_ns", "it must be a time that has come", error);
		return NULL;
	}
	selection->until_unix_ns = at_unix_ns;
	selection->since_unix_ns =
		at_unix_ns - (int64_t)MIN(selection->last_ns, (uint64_t)at_unix_ns - 1);
	selection->last_ns = selection->period_buckets = selection->recent_buckets = 0;
	selection->totals_only = false;

	g_autoptr(profile_t) profile = history_query_moment(
		call_get_history(call), selection, &question->viewer, &testimonies, &cause);
	json_t *snapshot = NULL;

	if (profile) {
		methods_note_cpus(profile);
		snapshot = recollection_build(profile, at_unix_ns, testimonies, options, &cause);
	}
	if (cause)
		methods_translate_error(cause, error);
	return snapshot;
}

json_t *method_stacks(struct call *call, GError **error)
{
	g_auto(question_t) question = {0};
	bool abridged;

	if (!call_get_flag(call, "abridged", &abridged, error) ||
	    !question_read(&question, call, error))
		return NULL;

	struct snapshot_options options = {
		question.selection.states, abridged, {&question.selection}};

	/* The holder of a lock is seldom in the state of its waiters. */
	question.selection.states = 0;
	question.selection.last_ns = question.selection.last_ns ?: STACKS_DEFAULT_LAST_NS;

	json_t *snapshot = call_get_parameter(call, "at_unix_ns")
				   ? stacks_then(&question, &options, error)
				   : stacks_now(&question, options, error);

	return snapshot ? json_pack("{s:o}", "stacks", question_put_exclusions(&question, snapshot))
			: NULL;
}

json_t *method_get_profile(struct call *call, GError **error)
{
	g_auto(question_t) question = {0};
	g_autoptr(profile_t) profile =
		question_read(&question, call, error) ? question_ask(&question, error) : NULL;

	if (!profile || !question_prune(&question, &profile, NULL, error))
		return NULL;
	return json_pack("{s:o}", "profile", profile_to_json(profile));
}
