#include "daemon/summary/snapshot/snapshot.h"

#include "daemon/summary/findings/findings.h"
#include "daemon/summary/header.h"
#include "daemon/summary/snapshot/recollection.h"

/* In the order of the listing. */
enum urgency {
	URGENCY_STALLED,
	URGENCY_STUCK,
	URGENCY_HOLDER,
	URGENCY_RUNNING,
	URGENCY_RUNNABLE,
	URGENCY_IDLE,
	URGENCY_UNKNOWN,
};

/* Threads with one stack of functions and one state, held up by the same thing if by any. */
struct cohort {
	const struct profile_entry *longest; /* the member that has waited longest */
	enum urgency urgency;
	uint32_t n_threads;
	uint64_t shortest_ns;
	bool same_lines;
	bool same_lock;
	uint32_t number; /* its place in the listing */
	json_t *frames;
	struct testimony weakest; /* in the past: the members' furthest, and their lowest share */
};

struct builder {
	const struct snapshot_options *options;
	struct view view;
	GPtrArray *cohorts;
	GPtrArray *listed;     /* presences */
	GHashTable *cohort_of; /* by presence */
};

static void cohort_free(void *cohort)
{
	json_decref(((struct cohort *)cohort)->frames);
	g_free(cohort);
}

static enum urgency find_urgency(const struct view *view, const struct profile_entry *present)
{
	if (wait_holds_up(present) || present->state == STATE_SPINNING)
		return URGENCY_STUCK;
	if (view->roster.threads[present->thread].holds != NO_LOCK)
		return URGENCY_HOLDER;
	if (present->state == STATE_RUNNING)
		return URGENCY_RUNNING;
	return present->state == STATE_RUNNABLE ? URGENCY_RUNNABLE : URGENCY_IDLE;
}

static uint64_t cohort_key(const struct view *view, const struct profile_entry *present)
{
	const struct profile_wait *wait = &present->wait;
	uint64_t key = view->path_hashes[view_sample(view, present).leaf];

	key = hash_mix(key + ((uint64_t)present->state << 32 | (wait->flags & ~WAIT_AT_LEAST)));
	key = hash_mix(key + ((uint64_t)view_lock(view, wait->lock)->kind << 32 |
			      view->roster.threads[present->thread].holds));
	return hash_mix(key + (wait->flags & WAIT_STUCK
				       ? (uint64_t)wait->lock << 32 | wait->holder_tid
				       : 0));
}

/* Threads of the past are alike only if as much is known of each. */
static uint64_t recalled_key(const struct recollection *past, const struct profile_entry *present)
{
	const struct testimony *testimony = &past->testimonies[present->thread];

	return testimony->basis << 2 | (testimony->offset_ns != 0) << 1 |
	       past->stalled[present->thread];
}

static void cohort_add_recalled(struct cohort *cohort, const struct recollection *past,
				const struct profile_entry *present)
{
	const struct testimony *testimony = &past->testimonies[present->thread];

	if (!cohort->n_threads || ABS(testimony->offset_ns) > ABS(cohort->weakest.offset_ns) ||
	    testimony->percent < cohort->weakest.percent)
		cohort->weakest = *testimony;
	if (past->stalled[present->thread])
		cohort->urgency = URGENCY_STALLED;
	else if (!testimony_is_known(testimony))
		cohort->urgency = URGENCY_UNKNOWN;
	cohort->same_lines &= testimony->basis != BASIS_PERIOD;
}

static void cohort_add(struct cohort *cohort, const struct view *view,
		       const struct profile_entry *present)
{
	const struct profile_entry *other = cohort->longest;

	cohort->n_threads++;
	cohort->shortest_ns = MIN(cohort->shortest_ns, present->ns);
	cohort->same_lines &= view_sample(view, present).leaf == view_sample(view, other).leaf;
	cohort->same_lock &= present->wait.lock == other->wait.lock;
	if (present->ns > other->ns)
		cohort->longest = present;
}

static int compare_cohorts(const void *left, const void *right)
{
	const struct cohort *a = *(struct cohort *const *)left, *b = *(struct cohort *const *)right;

	return compare_descending(b->urgency, a->urgency) ?: compare_descending(a->n_threads, b->n_threads) ?: compare_descending(a->longest->ns, b->longest->ns);
}

static int compare_by_id(const void *left, const void *right, void *view)
{
	uint32_t a = (*(const struct profile_entry *const *)left)->thread;
	uint32_t b = (*(const struct profile_entry *const *)right)->thread;

	return compare_descending(view_process_of(view, b)->pid, view_process_of(view, a)->pid)
		       ?: compare_descending(view_thread(view, b)->tid, view_thread(view, a)->tid);
}

static void gather(struct builder *builder)
{
	const struct view *view = &builder->view;
	const struct recollection *past = builder->options->recollection;
	struct selection filter = {.states = builder->options->states};
	g_autoptr(GHashTable) by_key = g_hash_table_new(NULL, NULL);

	for (uint32_t i = 0; i < view->roster.n_present; i++) {
		struct profile_entry *present = &view->roster.present[i];

		if (!selection_matches_state(&filter, present->state) ||
		    (past && filter.states &&
		     !testimony_is_known(&past->testimonies[present->thread])))
			continue;

		void *key = (void *)(cohort_key(view, present) +
				     (past ? recalled_key(past, present) : 0));
		struct cohort *cohort = g_hash_table_lookup(by_key, key);

		if (!cohort) {
			cohort = g_new(struct cohort, 1);
			*cohort = (struct cohort){present, find_urgency(view, present),
						  .shortest_ns = present->ns, .same_lines = true,
						  .same_lock = true};
			g_hash_table_insert(by_key, key, cohort);
			g_ptr_array_add(builder->cohorts, cohort);
		}
		if (past)
			cohort_add_recalled(cohort, past, present);
		cohort_add(cohort, view, present);
		g_ptr_array_add(builder->listed, present);
		g_hash_table_insert(builder->cohort_of, present, cohort);
	}
	g_ptr_array_sort(builder->cohorts, compare_cohorts);
	g_ptr_array_sort_with_data(builder->listed, compare_by_id, &builder->view);
}

static json_t *describe_stack(const struct view *view, uint32_t stack, bool with_lines)
{
	json_t *rows = json_array();

	do {
		const struct profile_frame *frame = view_frame_at(view, stack);
		json_t *row = json_object();

		view_put_function(view, row, view->calls[stack].function);
		put_flag(row, "inlined", frame->inlined);
		if (with_lines && frame->file && frame->line) {
			put_string(row, "file", frame->file);
			put_integer(row, "line", frame->line);
		}
		json_array_append_new(rows, row);
		stack = view->calls[stack].caller;
	} while (stack != STACK_EMPTY);
	return rows;
}

static json_t *describe_cohort(const struct view *view, const struct cohort *cohort)
{
	const struct profile_entry *present = cohort->longest;
	struct sample sample = view_sample(view, present);
	uint32_t holds = view->roster.threads[present->thread].holds;
	g_autofree char *held = holds ? lock_format_label(view_lock(view, holds)) : NULL;
	/* What keeps a thread in state D is in the kernel. */
	bool with_kernel = present->wait.flags & WAIT_UNINTERRUPTIBLE;
	json_t *json = json_object();

	put_integer(json, "n_threads", cohort->n_threads);
	wait_put_present(view, json, present);
	put_integer(json, "shortest_ns", cohort->shortest_ns);
	put_flag(json, "lock_varies", !cohort->same_lock);
	put_string(json, "holds", held);
	if (entry_is_asleep(present) && !with_kernel)
		view_put_wait(view, json, &sample);
	json_object_set_new_nocheck(json, "stack",
				    describe_stack(view, with_kernel ? present->stack : sample.leaf,
						   cohort->same_lines));
	return json;
}

static json_t *list_cohorts(const struct builder *builder)
{
	const struct view *view = &builder->view;
	json_t *rows = json_array();

	for (guint i = 0; i < builder->cohorts->len; i++) {
		struct cohort *cohort = builder->cohorts->pdata[i];

		cohort->number = i;
		if (!view->abridged)
			cohort->frames =
				view_list_frames(view, view_sample(view, cohort->longest).leaf);

		json_t *row = describe_cohort(view, cohort);

		if (builder->options->recollection)
			testimony_qualify(&cohort->weakest, row);
		put_flag(row, "stalled", cohort->urgency == URGENCY_STALLED);
		json_array_append_new(rows, row);
	}
	return rows;
}

static json_t *describe_thread(const struct builder *builder, const struct profile_entry *present)
{
	const struct view *view = &builder->view;
	const struct profile_thread *thread = view_thread(view, present->thread);
	const struct cohort *cohort = g_hash_table_lookup(builder->cohort_of, present);
	struct sample sample = view_sample(view, present);
	json_t *json = json_object();

	put_integer(json, "tid", thread->tid);
	put_string(json, "name", thread->name);
	put_integer(json, "group", cohort->number);
	if (view->abridged)
		return json;
	wait_put_present(view, json, present);
	view_put_wait(view, json, entry_is_asleep(present) ? &sample : NULL);
	json_object_set_nocheck(json, "frames", cohort->frames);
	if (builder->options->recollection)
		testimony_qualify(&builder->options->recollection->testimonies[present->thread],
				  json);
	put_flag(json, "stalled", cohort->urgency == URGENCY_STALLED);
	return json;
}

static json_t *list_processes(const struct builder *builder)
{
	const struct profile_process *last = NULL;
	json_t *processes = json_array(), *threads = NULL;

	for (guint i = 0; i < builder->listed->len; i++) {
		const struct profile_entry *present = builder->listed->pdata[i];
		const struct profile_process *process =
			view_process_of(&builder->view, present->thread);

		if (process != last) {
			json_t *json = header_describe_process(process);

			threads = json_array();
			json_object_set_new_nocheck(json, "threads", threads);
			json_array_append_new(processes, json);
			last = process;
		}
		json_array_append_new(threads, describe_thread(builder, present));
	}
	return processes;
}

static json_t *count_states(const struct builder *builder)
{
	uint32_t counts[N_THREAD_STATES] = {0}, n_unknown = 0;
	json_t *json = json_object();

	for (guint i = 0; i < builder->cohorts->len; i++) {
		const struct cohort *cohort = builder->cohorts->pdata[i];

		if (builder->options->recollection && !testimony_is_known(&cohort->weakest))
			n_unknown += cohort->n_threads;
		else
			counts[cohort->longest->state] += cohort->n_threads;
	}
	for (enum thread_state state = 0; state < N_THREAD_STATES; state++)
		put_integer(json, thread_state_name(state), counts[state]);
	if (builder->options->recollection)
		put_integer(json, "unknown", n_unknown);
	return json;
}

static json_t *describe_snapshot(const struct builder *builder)
{
	const struct view *view = &builder->view;
	json_t *snapshot = json_object(), *groups = list_cohorts(builder);
	json_t *processes = list_processes(builder);
	json_t *totals =
		header_describe_members(view, json_array_size(processes), builder->listed->len);
	const struct recollection *past = builder->options->recollection;
	struct holders holders;

	json_object_set_new(totals, "states", count_states(builder));
	put_integer(snapshot, "version", REPORT_VERSION);
	json_object_set_new(snapshot, "window", header_describe_window(view->profile));
	header_put_export(snapshot, view->profile);
	header_put_pruning(snapshot, view->profile,
			   &(struct report_origin){builder->options->origin.selection});
	holders_init(&holders, view);
	if (past)
		recollection_put(past, view, snapshot);
	if (past && past->from_sums)
		json_object_set_new(snapshot, "findings", json_array());
	else
		findings_put(snapshot, &holders, &builder->options->origin, FINDINGS_FOR_STACKS);
	holders_clear(&holders);
	json_object_set_new(snapshot, "totals", totals);
	json_object_set_new(snapshot, "groups", groups);
	json_object_set_new(snapshot, "processes", processes);
	return snapshot;
}

static void explain_emptiness(const struct view *view, const struct snapshot_options *options,
			      GError **error)
{
	const struct selection *selection = options->origin.selection;
	const char *when = options->recollection ? "known to have been" : "now";
	uint32_t n_processes;
	const struct profile_process *processes = profile_processes(view->profile, &n_processes);

	if (!view->roster.n_present && selection && selection->focus)
		g_set_error(error, PROFILE_ERROR, PROFILE_ERROR_NO_MATCH,
			    "--focus: no thread is %s in such a function; profctl report shows "
			    "the time spent there",
			    when);
	else if (view->roster.n_present || n_processes == 0)
		g_set_error(error, PROFILE_ERROR, PROFILE_ERROR_NO_MATCH,
			    "--state: no thread is %s in those states; leave it out to see the "
			    "others",
			    when);
	else
		g_set_error(error, PROFILE_ERROR, PROFILE_ERROR_NO_MATCH,
			    "PID %u: its threads that match have ended; profctl report shows what "
			    "they did",
			    processes[0].pid);
}

json_t *snapshot_build(const struct profile *profile, const struct snapshot_options *options,
		       GError **error)
{
	g_autoptr(GPtrArray) cohorts = g_ptr_array_new_with_free_func(cohort_free);
	g_autoptr(GPtrArray) listed = g_ptr_array_new();
	g_autoptr(GHashTable) cohort_of = g_hash_table_new(NULL, NULL);
	struct builder builder = {options, .cohorts = cohorts, .listed = listed,
				  .cohort_of = cohort_of};
	json_t *snapshot = NULL;

	view_init(&builder.view, profile, options->abridged, &options->origin);
	gather(&builder);
	if (listed->len > 0)
		snapshot = describe_snapshot(&builder);
	else
		explain_emptiness(&builder.view, options, error);
	view_clear(&builder.view);
	return snapshot;
}
