#include "daemon/summary/stalls/describe.h"

#include "daemon/profile/duration.h"
#include "daemon/summary/header.h"
#include "daemon/summary/waits.h"

/* Text lists only the latest of a group. */
#define ABRIDGED_EPISODES 6

static void put_instant(json_t *object, const char *key, int64_t unix_ns)
{
	json_object_set_new_nocheck(object, key, header_describe_instant(unix_ns));
}

static void put_known(json_t *object, const char *key, uint64_t value)
{
	if (value)
		put_integer(object, key, value);
}

static void put_frames(json_t *object, const char *key, const struct view *view, uint32_t stack)
{
	json_object_set_new_nocheck(
		object, key, stack == STACK_EMPTY ? json_array() : view_list_frames(view, stack));
}

static void put_wait(json_t *object, const struct view *view, const struct profile_stall *stall)
{
	if (stall->wait.lock != NO_LOCK) {
		json_t *lock = wait_describe_lock(view, &stall->wait);

		put_string(lock, "holder_name", stall->holder_name);
		json_object_set_new_nocheck(object, "lock", lock);
	}
	if (stall->holder_stack != STACK_EMPTY)
		put_frames(object, "holder_frames", view, stall->holder_stack);
	if (stall->child_pid)
		json_object_set_new_nocheck(object, "child",
					    json_pack("{sI ss?}", "pid",
						      (json_int_t)stall->child_pid, "command",
						      stall->child_command));
	put_flag(object, "stopped", stall->wait.flags & WAIT_STOPPED);
	put_flag(object, "uninterruptible", stall->wait.flags & WAIT_UNINTERRUPTIBLE);
}

static json_t *describe_episode(const struct view *view, const struct profile_stall *stall)
{
	json_t *json = json_object();

	put_instant(json, "start", stall->start_unix_ns);
	put_integer(json, "duration_ns", stall->duration_ns);
	put_integer(json, "uncertainty_ns", stall->uncertainty_ns);
	json_object_set_new_nocheck(json, "ongoing", json_boolean(stall->ongoing));
	put_string(json, "state", thread_state_name(stall->state));
	put_integer(json, "pid", view_process_of(view, stall->thread)->pid);
	put_integer(json, "tid", view_thread(view, stall->thread)->tid);
	put_string(json, "name", view_thread(view, stall->thread)->name);
	return json;
}

static json_t *describe_stall(const struct stall_groups *groups, const struct profile_stall *stall)
{
	const struct view *view = groups->view;
	json_t *json = describe_episode(view, stall);

	put_frames(json, "frames", view, stall_shown_stack(view, stall, stall->stack));
	if (stall->heaviest_stack != STACK_EMPTY && stall->heaviest_stack != stall->stack)
		put_frames(json, "heaviest_frames", view,
			   stall_shown_stack(view, stall, stall->heaviest_stack));
	put_integer(json, "group", groups->group_of[stall - profile_stalls(view->profile, NULL)]);
	put_known(json, "usual_ns", stall->usual_ns);
	put_integer(json, "running_ns", stall->running_ns);
	put_integer(json, "runnable_ns", stall->runnable_ns);
	put_integer(json, "samples", stall->samples);
	put_flag(json, "throttled", stall->wait.flags & WAIT_THROTTLED);
	put_wait(json, view, stall);
	return json;
}

json_t *stalls_list_for_row(const struct stall_groups *groups, const struct group *row)
{
	json_t *list = json_array();

	if (groups->view->abridged)
		return list;

	g_autoptr(GPtrArray) stalls = stall_groups_of_entries(groups, row->entries, row->n_entries);

	for (guint i = 0; i < stalls->len; i++)
		json_array_append_new(list, describe_stall(groups, stalls->pdata[i]));
	return list;
}

static void put_figures(json_t *json, const struct stall_group *group)
{
	const struct profile_stall *first = group->stalls->pdata[0];
	const struct profile_stall *last = group->stalls->pdata[group->stalls->len - 1];

	put_integer(json, "count", group->stalls->len);
	put_integer(json, "total_ns", group->total_ns);
	put_integer(json, "runnable_ns", group->runnable_ns);
	put_integer(json, "median_ns", group->median_ns);
	put_integer(json, "worst_ns", group->worst->duration_ns);
	put_instant(json, "worst_start", group->worst->start_unix_ns);
	put_integer(json, "uncertainty_ns", group->worst->uncertainty_ns);
	put_known(json, "usual_ns", group->worst->usual_ns);
	put_instant(json, "first_start", first->start_unix_ns);
	put_instant(json, "last_start", last->start_unix_ns);
	put_known(json, "period_ns", group->period_ns);
	put_flag(json, "began", group->began);
	json_object_set_new_nocheck(json, "ongoing", json_boolean(group->ongoing));
}

static json_t *describe_group(const struct view *view, const struct stall_group *group)
{
	const struct profile_stall *worst = group->worst;
	json_t *json = json_object(), *episodes = json_array();
	guint count = group->stalls->len;
	bool by_chance = stall_cause_is_external(group->cause);

	put_integer(json, "pid", view_process_of(view, worst->thread)->pid);
	put_string(json, "comm", view_process_of(view, worst->thread)->comm);
	put_integer(json, "tid", view_thread(view, worst->thread)->tid);
	put_string(json, "name", view_thread(view, worst->thread)->name);
	put_integer(json, "n_threads", group->n_threads);
	put_integer(json, "n_processes", group->n_processes);
	put_string(json, "state", thread_state_name(stall_group_state(group)));
	put_flag(json, "throttled", group->throttled);
	put_figures(json, group);
	put_frames(json, "frames", view, group->stack);
	json_object_set_new_nocheck(
		json, "where",
		by_chance ? json_array()
			  : stall_list_telling_frames(view, group->stack, worst->idle_stack));
	put_wait(json, view, group->typical);
	for (guint i = view->abridged ? count - MIN(count, ABRIDGED_EPISODES) : 0; i < count; i++)
		json_array_append_new(episodes, describe_episode(view, group->stalls->pdata[i]));
	json_object_set_new_nocheck(json, "episodes", episodes);
	return json;
}

json_t *stalls_describe(const struct stall_groups *groups)
{
	uint32_t n_threads, count;
	const struct profile_thread *threads = profile_threads(groups->view->profile, &n_threads);
	json_t *json = json_object(), *list = json_array();
	uint64_t dropped = 0, n_watched = 0, shortest_ns = 0, best_ns = 0;

	for (uint32_t i = 0; i < n_threads; i++) {
		dropped += threads[i].stalls_dropped;
		if (!threads[i].shortest_stall_ns)
			continue;
		shortest_ns = MAX(shortest_ns, threads[i].shortest_stall_ns);
		best_ns = MIN(best_ns ?: UINT64_MAX, threads[i].shortest_stall_ns);
		n_watched++;
	}
	profile_stalls(groups->view->profile, &count);
	put_integer(json, "count", count);
	put_integer(json, "dropped", dropped);
	json_object_set_new_nocheck(json, "shortest_visible_ns", json_null());
	put_known(json, "shortest_visible_ns", shortest_ns);
	put_known(json, "shortest_visible_best_ns", best_ns);
	put_integer(json, "n_threads_watched", n_watched);
	for (guint i = 0; i < groups->groups->len; i++)
		json_array_append_new(list, describe_group(groups->view, groups->groups->pdata[i]));
	json_object_set_new_nocheck(json, "groups", list);
	return json;
}

static uint32_t find_bucket(const struct profile_axis *axis, int64_t unix_ns)
{
	double share = ((double)unix_ns - (double)axis->since_unix_ns) /
		       ((double)axis->until_unix_ns - (double)axis->since_unix_ns);

	return (uint32_t)CLAMP(share * axis->n_buckets, 0, axis->n_buckets - 1);
}

void stalls_put_marks(json_t *line, const struct stall_groups *groups, const struct group *row,
		      const struct profile_axis *axis)
{
	g_autoptr(GPtrArray) own =
		row ? stall_groups_of_entries(groups, row->entries, row->n_entries) : NULL;
	g_autofree uint64_t *longest_ns = g_new0(uint64_t, axis->n_buckets);
	uint32_t count;
	const struct profile_stall *all = profile_stalls(groups->view->profile, &count);
	bool any = false;

	for (uint32_t i = 0; i < (own ? own->len : count); i++) {
		const struct profile_stall *stall = own ? own->pdata[i] : &all[i];
		uint32_t last = find_bucket(axis, stall_end_unix_ns(stall) - 1);

		if (!stall_overlaps(stall, axis->since_unix_ns, axis->until_unix_ns))
			continue;
		for (uint32_t at = find_bucket(axis, stall->start_unix_ns); at <= last; at++)
			longest_ns[at] = MAX(longest_ns[at], stall->duration_ns);
		any = true;
	}
	if (!any)
		return;

	json_t *marks = json_array();

	for (uint32_t i = 0; i < axis->n_buckets; i++)
		json_array_append_new(marks, json_integer((json_int_t)(longest_ns[i] / NS_PER_MS)));
	json_object_set_new_nocheck(line, "stalls_ms", marks);
}
