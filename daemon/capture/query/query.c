/*
 * Answers a question from another thread. The capture thread only brings the timeline up to date
 * and lends its blocks; the adding up is done by whoever asks.
 */
#include "daemon/capture/query/lookup.h"
#include "daemon/capture/query/recall.h"
#include "daemon/capture/query/refresh.h"
#include "daemon/capture/query/tally.h"

#define STACKS_NS (5 * NS_PER_S)
#define NAMES_NS (4 * NS_PER_S)
#define PATIENT_NAMES_NS (60 * NS_PER_S)

struct query {
	struct capture *capture;
	struct scope scope;
	const struct capture_request *request;
	struct refresh refresh;
	uint64_t since_ns;
	uint64_t until_ns;
	uint64_t sweep_interval_ns;
	GArray *views;
	struct wait_rules *rules;
	GError *reason; /* if nothing turns out to match */

	struct tally *tally;
	bool expedited;
	GHashTable *late;
};

static bool query_borrow_timeline(void *data, bool time_is_up)
{
	struct query *query = data;
	struct timeline *timeline = query->capture->timeline;
	const struct capture_request *request = query->request;

	if (request->is_fresh)
		query->refresh.begun_ns = clock_now_ns();
	else if (!refresh_step(&query->refresh, time_is_up))
		return false;
	query->until_ns = query->refresh.begun_ns;
	if (request->lease) {
		query->since_ns = request->lease->since_ns;
	} else {
		query->until_ns = MIN(query->until_ns, request->until_ns ?: UINT64_MAX);
		query->since_ns = MAX(request->since_ns,
				      sub_or_zero(query->until_ns, request->last_ns ?: UINT64_MAX));
	}
	query->since_ns = MIN(MAX(timeline_since_ns(timeline), query->since_ns), query->until_ns);
	query->scope.since_ns = query->since_ns;
	query->sweep_interval_ns =
		sweep_log_interval_ns(&query->capture->sweep_log, query->since_ns, query->until_ns);
	refresh_peek_stalls(&query->refresh);
	query->views = timeline_view(
		timeline, sub_or_zero(query->since_ns, request->testimonies ? RECALL_REACH_NS : 0));
	query->rules = wait_rules_ref(query->capture->rules);
	lookup_explain(query->capture->tracker, &query->scope, &query->reason);
	return true;
}

static void query_return_timeline(void *views)
{
	g_array_unref(views);
}

static bool query_await_names(void *data, bool time_is_up)
{
	struct query *query = data;
	uint64_t now_ns = clock_now_ns();
	GHashTableIter iter;
	void *key;

	g_hash_table_remove_all(query->late);
	g_hash_table_iter_init(&iter, tally_modules(query->tally));
	while (g_hash_table_iter_next(&iter, &key, NULL)) {
		struct module *module = key;

		if (module->kind == MODULE_KERNEL && !query->scope.viewer.privileged)
			continue;
		if (!query->expedited)
			namer_expedite(query->capture->namer, module, !query->request->is_patient,
				       now_ns);
		if (module->naming_jobs)
			g_hash_table_add(query->late, module);
	}
	query->expedited = true;
	return time_is_up || !g_hash_table_size(query->late);
}

static void query_set_no_match(struct query *query, GError **error)
{
	const struct selection *selection = query->scope.selection;
	double seconds = (double)(query->until_ns - query->since_ns) / NS_PER_S;
	bool by_number = selection->pid || selection->tid;
	bool narrowed = selection->comm || selection->cmdline || selection->thread ||
			selection->unit || selection->cgroup || selection->container ||
			(selection->pid && selection->tid);

	if (query->reason)
		g_propagate_error(error, g_steal_pointer(&query->reason));
	else if (by_number && tally_met_hidden(query->tally))
		capture_set_denied(query->scope.selection, error);
	else if (selection->states && tally_met_threads(query->tally) && !selection->cmdline)
		g_set_error(
			error, CAPTURE_ERROR, CAPTURE_ERROR_NO_MATCH,
			"--state: no time in those states in the last %.3g s; leave it out to see "
			"the others",
			seconds);
	else if (by_number && !narrowed)
		g_set_error(
			error, CAPTURE_ERROR, CAPTURE_ERROR_NO_MATCH,
			"%s %u: no such %s, now or in the last %.3g s; check the number with ps, "
			"or look further back with profctl report --last",
			selection->pid ? "PID" : "TID",
			selection->pid ? selection->pid : selection->tid,
			selection->pid ? "process" : "thread", seconds);
	else
		g_set_error(
			error, CAPTURE_ERROR, CAPTURE_ERROR_NO_MATCH,
			"nothing matched: no such %s in the last %.3g s; see what there is with "
			"--all%s",
			query->scope.viewer.privileged ? "thread" : "thread of yours", seconds,
			query->scope.viewer.privileged ? "" : ", or use sudo");
}

static void query_weigh(struct query *query, GArray *presences)
{
	struct capture *capture = query->capture;
	const struct capture_request *request = query->request;
	struct tally_input input = {query->views,
				    presences,
				    &query->scope,
				    query->rules,
				    query->since_ns,
				    query->until_ns,
				    &capture->labels,
				    query->refresh.n_late,
				    request->unix_offset_ns,
				    capture->boot_salt,
				    .stalls = query->refresh.stalls,
				    .is_kept = request->is_patient,
				    .sweep_interval_ns = query->sweep_interval_ns};

	if (request->testimonies)
		recall_threads(&input, request->testimonies);
	query->tally = tally_new(&input);
}

struct profile *capture_query(struct capture *capture, const struct capture_request *request,
			      GError **no_match)
{
	const struct capture_lease *lease = request->lease;
	struct query query = {capture, {request->selection, request->viewer}, request};
	bool needs_stacks = selection_needs_stacks(request->selection);
	bool ends_now = lease || !request->until_ns;
	g_autoptr(GArray) presences = (needs_stacks && ends_now) || request->testimonies
					      ? g_array_new(false, false, sizeof(struct presence))
					      : NULL;
	g_autoptr(GPtrArray) stalls = g_ptr_array_new_with_free_func(g_free);
	uint32_t n_threads;

	if (!request->is_patient)
		governor_note_client_query(capture->governor);
	if (lease)
		query.scope.excluded = lease->scope.excluded;
	query.refresh = (struct refresh){capture,      &query.scope,
					 needs_stacks, lease || !ends_now,
					 stalls,       ends_now ? presences : NULL};
	query.late = g_hash_table_new(NULL, NULL);
	mailbox_await(capture->mailbox, query_borrow_timeline, &query, clock_now_ns() + STACKS_NS);
	query_weigh(&query, presences);
	mailbox_await(capture->mailbox, query_await_names, &query,
		      clock_now_ns() + (request->is_patient ? PATIENT_NAMES_NS : NAMES_NS));

	struct profile *profile = tally_build(query.tally, query.late);

	profile_threads(profile, &n_threads);
	if (!n_threads)
		query_set_no_match(&query, no_match);
	tally_free(query.tally);
	wait_rules_unref(query.rules);
	g_hash_table_unref(query.late);
	g_clear_error(&query.reason);
	mailbox_post(capture->mailbox, query_return_timeline, query.views);
	return profile;
}

static bool query_read_reach(void *data, G_GNUC_UNUSED bool time_is_up)
{
	struct query *query = data;

	query->since_ns = timeline_since_ns(query->capture->timeline);
	return true;
}

uint64_t capture_get_reach_ns(struct capture *capture)
{
	struct query query = {capture};

	mailbox_await(capture->mailbox, query_read_reach, &query, 0);
	return query.since_ns;
}
