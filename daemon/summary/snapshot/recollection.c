#include "daemon/summary/snapshot/recollection.h"

#include "daemon/profile/prune.h"
#include "daemon/profile/stalls.h"
#include "daemon/profile/tables.h"
#include "daemon/summary/header.h"
#include "daemon/summary/waits.h"

#include <math.h>

#define ABSENT UINT32_MAX

struct draft {
	const struct profile *profile;
	struct recollection recollection;
	uint32_t n_threads;
	struct profile_presence *presences; /* by thread; ABSENT is the thread of one that is not */
};

static bool stall_covers(const struct profile_stall *stall, int64_t at_unix_ns)
{
	return stall_overlaps(stall, at_unix_ns - 1, at_unix_ns + 1);
}

static void draft_take_testimonies(struct draft *draft, const GArray *testimonies)
{
	g_autoptr(GHashTable) by_tid = g_hash_table_new(NULL, NULL);
	const struct profile_thread *threads = profile_threads(draft->profile, NULL);
	uint32_t count;
	const struct profile_presence *presences = profile_presences(draft->profile, &count);

	for (guint i = 0; i < testimonies->len; i++) {
		struct testimony *testimony = &g_array_index(testimonies, struct testimony, i);

		g_hash_table_insert(by_tid, GUINT_TO_POINTER(testimony->tid), testimony);
	}
	for (uint32_t i = 0; i < count; i++) {
		uint32_t thread = presences[i].thread;
		const struct testimony *testimony =
			g_hash_table_lookup(by_tid, GUINT_TO_POINTER(threads[thread].tid));

		if (!testimony)
			continue;
		draft->presences[thread] = presences[i];
		draft->recollection.testimonies[thread] = *testimony;
	}
}

static int64_t process_end_unix_ns(const struct profile_process *process)
{
	return process->ended_unix_ns ?: INT64_MAX;
}

/* The programs of a PID share its start, so the one at the moment is the first to end after it. */
static GHashTable *find_living_processes(const struct profile *profile, int64_t at_unix_ns)
{
	GHashTable *by_pid = g_hash_table_new(NULL, NULL);
	uint32_t count;
	const struct profile_process *processes = profile_processes(profile, &count);

	for (uint32_t i = 0; i < count; i++) {
		const struct profile_process *it = &processes[i];
		const struct profile_process *rival =
			g_hash_table_lookup(by_pid, GUINT_TO_POINTER(it->pid));

		if (it->start_unix_ns <= at_unix_ns && process_end_unix_ns(it) > at_unix_ns &&
		    (!rival || process_end_unix_ns(it) < process_end_unix_ns(rival)))
			g_hash_table_insert(by_pid, GUINT_TO_POINTER(it->pid), (void *)it);
	}
	return by_pid;
}

/* Entries that differ only in lines, titles and locks count as one stack. */
static void draft_take_commonest(struct draft *draft)
{
	g_autoptr(GHashTable) living =
		find_living_processes(draft->profile, draft->recollection.at_unix_ns);
	g_autoptr(GHashTable) sums = g_hash_table_new(NULL, NULL);
	g_autofree uint64_t *most = g_new0(uint64_t, draft->n_threads);
	uint32_t count;
	const struct profile_entry *entries = profile_entries(draft->profile, &count);
	struct view view;

	view_init(&view, draft->profile, true, &(struct report_origin){0});
	for (uint32_t i = 0; i < count; i++) {
		const struct profile_entry *entry = &entries[i];
		const struct profile_process *process = view_process_of(&view, entry->thread);
		struct sample sample = view_sample(&view, entry);
		void *key = (void *)hash_mix(view.path_hashes[sample.leaf] +
					     ((uint64_t)entry->thread << 8 | entry->state));
		uint64_t sum = (uint64_t)g_hash_table_lookup(sums, key) + sample.weight;

		g_hash_table_insert(sums, key, (void *)sum);
		if (sum <= most[entry->thread] ||
		    (process->pid &&
		     g_hash_table_lookup(living, GUINT_TO_POINTER(process->pid)) != process))
			continue;
		most[entry->thread] = sum;
		draft->presences[entry->thread] =
			(struct profile_presence){entry->thread, entry->stack, entry->state};
		draft->recollection.testimonies[entry->thread] = (struct testimony){
			.basis = BASIS_PERIOD,
			.percent = percent_of(
				sum, times_total(&view.roster.threads[entry->thread].times))};
	}
	view_clear(&view);
}

/* Only the path common to all of a stall's samples is sure to hold at any moment of it. */
static void draft_take_stalls(struct draft *draft)
{
	struct recollection *recollection = &draft->recollection;
	uint32_t count;
	const struct profile_stall *stalls = profile_stalls(draft->profile, &count);

	for (uint32_t i = 0; i < count; i++) {
		const struct profile_stall *stall = &stalls[i];
		struct testimony *testimony = &recollection->testimonies[stall->thread];

		if (!stall_covers(stall, recollection->at_unix_ns))
			continue;
		recollection->stalled[stall->thread] = true;
		if (stall->stack == STACK_EMPTY ||
		    (testimony_is_known(testimony) &&
		     stall_covers(stall, recollection->at_unix_ns + testimony->offset_ns)))
			continue;
		*testimony = (struct testimony){.basis = BASIS_STALL};
		draft->presences[stall->thread] = (struct profile_presence){
			stall->thread, stall->stack, stall->state, stall->wait};
	}
}

static struct profile *draft_finish(struct draft *draft, GError **error)
{
	struct tables tables = profile_tables(draft->profile);
	uint32_t count = 0;

	for (uint32_t i = 0; i < draft->n_threads; i++)
		if (draft->presences[i].thread != ABSENT)
			draft->presences[count++] = draft->presences[i];
	if (!count) {
		g_set_error(error, PROFILE_ERROR, PROFILE_ERROR_NO_MATCH,
			    "--at: no such thread was alive at that moment; profctl ps shows when "
			    "processes started and ended");
		return NULL;
	}
	tables.rows[TABLE_PRESENCES] = draft->presences;
	tables.counts[TABLE_PRESENCES] = count;
	return profile_from_tables(&tables, profile_get_info(draft->profile), error);
}

static char *format_instant(int64_t unix_ns)
{
	g_autoptr(GDateTime) time = g_date_time_new_from_unix_local(unix_ns / (int64_t)NS_PER_S);

	return time ? g_date_time_format(time, "%F %T %Z") : g_strdup("an unknown time");
}

static bool refuse_moment(const char *reason, int64_t since_unix_ns, int64_t until_unix_ns,
			  GError **error)
{
	g_autofree char *since = format_instant(since_unix_ns);
	g_autofree char *until = format_instant(until_unix_ns);

	g_set_error(error, PROFILE_ERROR, PROFILE_ERROR_NO_MATCH,
		    "--at: %s from %s to %s; choose another moment", reason, since, until);
	return false;
}

static bool check_recorded(const struct profile *profile, int64_t at_unix_ns, GError **error)
{
	const struct profile_info *info = profile_get_info(profile);
	uint32_t count;
	const struct profile_gap *gaps = profile_gaps(profile, &count);

	if (!period_duration_ns(info)) {
		g_set_error(error, PROFILE_ERROR, PROFILE_ERROR_NO_MATCH,
			    "--at: the profile does not say when it was recorded; use profctl "
			    "report --section paths");
		return false;
	}
	if (at_unix_ns < info->since_unix_ns || at_unix_ns > info->until_unix_ns)
		return refuse_moment("the profile only reaches", info->since_unix_ns,
				     info->until_unix_ns, error);
	for (uint32_t i = 0; i < count; i++)
		if (gaps[i].since_unix_ns < at_unix_ns && at_unix_ns < gaps[i].until_unix_ns)
			return refuse_moment("nothing was recorded", gaps[i].since_unix_ns,
					     gaps[i].until_unix_ns, error);
	return true;
}

json_t *recollection_build(const struct profile *profile, int64_t at_unix_ns,
			   const GArray *testimonies, const struct snapshot_options *options,
			   GError **error)
{
	uint32_t n_threads = profile_tables(profile).counts[TABLE_THREADS];
	g_autofree struct testimony *by_thread = g_new0(struct testimony, n_threads);
	g_autofree bool *stalled = g_new0(bool, n_threads);
	g_autofree struct profile_presence *presences = g_new(struct profile_presence, n_threads);
	struct draft draft = {
		profile, {at_unix_ns, !testimonies, by_thread, stalled}, n_threads, presences};
	struct snapshot_options then = *options;

	if (!testimonies && !check_recorded(profile, at_unix_ns, error))
		return NULL;
	for (uint32_t i = 0; i < n_threads; i++)
		presences[i] = (struct profile_presence){ABSENT};
	if (testimonies)
		draft_take_testimonies(&draft, testimonies);
	else
		draft_take_commonest(&draft);
	draft_take_stalls(&draft);

	g_autoptr(profile_t) moment = draft_finish(&draft, error);
	g_autoptr(profile_t) whole = NULL;

	if (!moment || (options->origin.selection &&
			!profile_apply_pruning(&moment, options->origin.selection, &whole, error)))
		return NULL;
	then.origin.whole = whole;
	then.recollection = &draft.recollection;
	return snapshot_build(moment, &then, error);
}

void testimony_qualify(const struct testimony *testimony, json_t *row)
{
	static const char *const names[] = {"none", "wait", "sample", "stall", "period"};
	const char *key = json_object_get(row, "stack") ? "stack" : "frames";

	put_string(row, "basis", names[testimony->basis]);
	if (testimony_is_known(testimony)) {
		json_object_set_new(row, "offset_ns", json_integer(testimony->offset_ns));
		return;
	}
	if (testimony->basis == BASIS_PERIOD)
		json_object_set_new(row, "commonest",
				    json_pack("{sO sf sO}", "state", json_object_get(row, "state"),
					      "percent", floor(testimony->percent * 10) / 10, key,
					      json_object_get(row, key)));
	put_string(row, "state", "unknown");
	json_object_set_new(row, key, json_array());
	json_object_del(row, "syscall");
	json_object_del(row, "wait_site");
}

static json_t *describe_stall(const struct view *view, const struct profile_stall *stall)
{
	struct profile_entry common = {.stack = stall->stack, .state = stall->state};
	json_t *json = json_object();

	put_integer(json, "pid", view_process_of(view, stall->thread)->pid);
	put_integer(json, "tid", view_thread(view, stall->thread)->tid);
	put_string(json, "name", view_thread(view, stall->thread)->name);
	json_object_set_new(json, "start", header_describe_instant(stall->start_unix_ns));
	put_integer(json, "duration_ns", stall->duration_ns);
	put_integer(json, "uncertainty_ns", stall->uncertainty_ns);
	put_flag(json, "ongoing", stall->ongoing);
	put_string(json, "state", thread_state_name(stall->state));
	json_object_set_new(json, "lock", wait_describe_lock(view, &stall->wait));
	put_string(json, "child_command", stall->child_command);
	json_object_set_new(json, "frames",
			    view_list_frames(view, view_sample(view, &common).leaf));
	return json;
}

static int compare_stalls(const void *left, const void *right)
{
	return compare_descending((*(const struct profile_stall *const *)left)->duration_ns,
				  (*(const struct profile_stall *const *)right)->duration_ns);
}

void recollection_put(const struct recollection *recollection, const struct view *view,
		      json_t *snapshot)
{
	g_autoptr(GPtrArray) covering = g_ptr_array_new();
	json_t *rows = json_array();
	uint32_t count;
	const struct profile_stall *stalls = profile_stalls(view->profile, &count);

	for (uint32_t i = 0; i < count; i++)
		if (stall_covers(&stalls[i], recollection->at_unix_ns))
			g_ptr_array_add(covering, (void *)&stalls[i]);
	g_ptr_array_sort(covering, compare_stalls);
	for (guint i = 0; i < covering->len; i++)
		json_array_append_new(rows, describe_stall(view, covering->pdata[i]));
	json_object_set_new(snapshot, "at", header_describe_instant(recollection->at_unix_ns));
	put_flag(snapshot, "from_sums", recollection->from_sums);
	json_object_set_new(snapshot, "stalls", rows);
}
