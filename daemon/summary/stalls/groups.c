#include "daemon/summary/stalls/groups.h"

#include "daemon/profile/duration.h"
#include "daemon/profile/order.h"
#include "daemon/summary/stalls/recurrence.h"

/* A runnable stall is the program's own doing if it has this much time besides. */
#define LEAST_OWN_NS (80 * NS_PER_MS)

/* The path common to a few samples runs deeper than the next few would bear out. */
#define FEW_SAMPLES 4
#define SLACK_STEPS 3

/* This bounds the work on a file in which no two stalls are alike. */
#define MAX_CANDIDATES 128

/* They began within the period if it starts with this many of their intervals without one. */
#define QUIET_INTERVALS 3

/* A stall on its way into a group. */
struct episode {
	const struct profile_stall *stall;
	enum stall_cause cause;
	struct stall_path path;
	struct stall_path heaviest;
	uint32_t n_idle_steps; /* that its path shares with the idle one */
	uint32_t votes;	       /* how many have the same path */
	uint64_t hash;
};

uint32_t stall_shown_stack(const struct view *view, const struct profile_stall *stall,
			   uint32_t stack)
{
	return view_sample(view, &(struct profile_entry){.stack = stack, .state = stall->state})
		.leaf;
}

static enum stall_cause find_cause(const struct profile_stall *stall)
{
	uint64_t own_ns = stall_own_ns(stall);

	if (stall->wait.flags & WAIT_STOPPED)
		return STALL_STOPPED;
	if (stall->state != STATE_RUNNABLE)
		return thread_state_is_on_cpu(stall->state) ? STALL_WORKING : STALL_BLOCKED;
	if (stall->running_ns >= LEAST_OWN_NS)
		return STALL_WORKING;
	/* Its edges are uncertain, so some time always goes unaccounted for. */
	return stall->runnable_ns && own_ns >= 2 * LEAST_OWN_NS + stall->uncertainty_ns
		       ? STALL_BLOCKED
		       : STALL_STARVED;
}

/* What stalls must have in common before their paths are compared. */
static uint64_t episode_key(const struct view *view, const struct episode *episode)
{
	const struct profile_process *process = view_process_of(view, episode->stall->thread);
	uint64_t program = hash_mix((uintptr_t)process->comm) + (uintptr_t)process->unit;

	return hash_mix(hash_mix(program) + (uintptr_t)process->container) + episode->cause;
}

static void episode_init(struct episode *episode, const struct view *view,
			 const struct profile_stall *stall)
{
	g_auto(stall_path_t) idle;

	*episode = (struct episode){stall, find_cause(stall)};
	stall_path_init(&idle, view, stall->idle_stack);
	stall_path_init(&episode->path, view, stall->stack);
	stall_path_init(&episode->heaviest, view, stall->heaviest_stack);
	episode->n_idle_steps = stall_path_shared(view, &episode->path, &idle);
	episode->hash = episode_key(view, episode);
	for (uint32_t i = 0; i < episode->path.n_steps; i++)
		episode->hash = hash_mix(episode->hash +
					 g_str_hash(stall_name_at(view, episode->path.steps[i])));
}

/* The commonest paths come first, and each founds a group that the rarer ones may join. */
static int compare_episodes(const void *left, const void *right)
{
	const struct episode *a = left, *b = right;

	return compare_descending(a->votes, b->votes)
		       ?: compare_descending(a->stall->samples, b->stall->samples)
				  ?: COMPARE(a->stall, b->stall);
}

static struct episode *list_episodes(const struct view *view, const struct profile_stall *stalls,
				     uint32_t count)
{
	g_autoptr(GHashTable) votes = g_hash_table_new(NULL, NULL);
	struct episode *episodes = g_new(struct episode, count);

	for (uint32_t i = 0; i < count; i++) {
		episode_init(&episodes[i], view, &stalls[i]);

		void *key = (void *)episodes[i].hash;

		g_hash_table_insert(
			votes, key,
			GUINT_TO_POINTER(GPOINTER_TO_UINT(g_hash_table_lookup(votes, key)) + 1));
	}
	for (uint32_t i = 0; i < count; i++)
		episodes[i].votes =
			GPOINTER_TO_UINT(g_hash_table_lookup(votes, (void *)episodes[i].hash));
	qsort(episodes, count, sizeof(*episodes), compare_episodes);
	return episodes;
}

/* One path must continue the other, and the difference be no more than sampling explains. */
static bool are_alike(const struct view *view, const struct episode *a, const struct episode *b)
{
	const struct episode *shorter = a->path.n_steps <= b->path.n_steps ? a : b;
	const struct episode *longer = shorter == a ? b : a;
	uint32_t n_shared = stall_path_shared(view, &a->path, &b->path);
	uint32_t n_more = longer->path.n_steps - n_shared;

	if (stall_cause_is_external(a->cause))
		return true;
	if (n_shared < shorter->path.n_steps)
		return false;
	if (n_more == 0 ||
	    stall_path_shared(view, &shorter->heaviest, &longer->path) == longer->path.n_steps)
		return true;
	return n_shared > shorter->n_idle_steps && a->cause == STALL_WORKING &&
	       (n_more <= SLACK_STEPS || longer->stall->samples <= FEW_SAMPLES);
}

/* Gives an array of arrays of episodes. The first of each is its founder. */
static GPtrArray *cluster(const struct view *view, struct episode *episodes, uint32_t count)
{
	g_autoptr(GHashTable) by_key =
		g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
	GPtrArray *clusters = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);

	for (uint32_t i = 0; i < count; i++) {
		void *key = (void *)episode_key(view, &episodes[i]);
		GPtrArray *candidates = g_hash_table_lookup(by_key, key), *home = NULL;

		if (!candidates) {
			candidates = g_ptr_array_new();
			g_hash_table_insert(by_key, key, candidates);
		}
		for (guint j = 0; !home && j < MIN(candidates->len, MAX_CANDIDATES); j++) {
			GPtrArray *members = candidates->pdata[j];

			home = are_alike(view, members->pdata[0], &episodes[i]) ? members : NULL;
		}
		if (!home) {
			home = g_ptr_array_new();
			g_ptr_array_add(candidates, home);
			g_ptr_array_add(clusters, home);
		}
		g_ptr_array_add(home, &episodes[i]);
	}
	return clusters;
}

static int compare_figures(const void *left, const void *right)
{
	return compare_descending(*(const uint64_t *)right, *(const uint64_t *)left);
}

/* Sorts @figures, and gives the one that @share of the others lie below. */
static uint64_t find_quantile(uint64_t *figures, uint32_t count, double share)
{
	qsort(figures, count, sizeof(*figures), compare_figures);
	return figures[(size_t)(share * count)];
}

/* As much of the founder's path as two thirds have: one stray sample must not cost the name. */
static uint32_t find_shared_stack(const struct view *view, const GPtrArray *members)
{
	const struct episode *founder = members->pdata[0];
	g_autofree uint64_t *depths = g_new(uint64_t, members->len);

	for (guint i = 0; i < members->len; i++)
		depths[i] = stall_path_shared(view, &founder->path,
					      &((const struct episode *)members->pdata[i])->path);

	uint64_t depth = find_quantile(depths, members->len, 0.34);

	if (depth == founder->path.n_steps)
		return stall_shown_stack(view, founder->stall, founder->stall->stack);
	return depth ? founder->path.steps[depth - 1] : STACK_EMPTY;
}

static int compare_starts(const void *left, const void *right)
{
	const struct profile_stall *a = *(void *const *)left, *b = *(void *const *)right;

	return COMPARE(a->start_unix_ns, b->start_unix_ns);
}

/* A short-lived child may be gone before its command is read, and a holder may be unknown. */
static uint32_t rate_wait(const struct profile_stall *stall)
{
	return 8 * !!stall->child_command + 4 * !!stall->child_pid + 2 * !!stall->wait.holder_tid +
	       (stall->wait.lock != NO_LOCK);
}

static void group_sum(struct stall_group *group, const struct view *view)
{
	g_autoptr(GHashTable) threads = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) processes = g_hash_table_new(NULL, NULL);
	g_autofree uint64_t *durations = g_new(uint64_t, group->stalls->len);
	int64_t until_unix_ns = profile_get_info(view->profile)->until_unix_ns;
	uint32_t n_throttled = 0;

	for (guint i = 0; i < group->stalls->len; i++) {
		const struct profile_stall *stall = group->stalls->pdata[i];

		durations[i] = stall->duration_ns;
		group->total_ns += stall->duration_ns;
		group->runnable_ns += stall->duration_ns - stall_own_ns(stall);
		group->ongoing |=
			stall->ongoing && stall_end_unix_ns(stall) + (int64_t)NS_PER_S +
							  (int64_t)stall->uncertainty_ns >=
						  until_unix_ns;
		n_throttled += !!(stall->wait.flags & WAIT_THROTTLED);
		if (stall->duration_ns > group->worst->duration_ns)
			group->worst = stall;
		if (rate_wait(stall) > rate_wait(group->typical))
			group->typical = stall;
		g_hash_table_add(threads, (void *)view_thread(view, stall->thread));
		g_hash_table_add(processes, (void *)view_process_of(view, stall->thread));
	}
	if (rate_wait(group->worst) == rate_wait(group->typical))
		group->typical = group->worst;
	group->n_threads = g_hash_table_size(threads);
	group->n_processes = g_hash_table_size(processes);
	group->median_ns = find_quantile(durations, group->stalls->len, 0.5);
	group->throttled = n_throttled * 2 > group->stalls->len;
}

/* Time in which nothing was recorded, or the process did not exist, shows nothing. */
static bool group_began_in_period(const struct stall_group *group, const struct view *view)
{
	const struct profile_stall *first = group->stalls->pdata[0];
	const struct profile_stall *last = group->stalls->pdata[group->stalls->len - 1];
	int64_t since_unix_ns = MAX(profile_get_info(view->profile)->since_unix_ns,
				    view_process_of(view, first->thread)->start_unix_ns);
	uint32_t n_gaps;
	const struct profile_gap *gaps = profile_gaps(view->profile, &n_gaps);

	if (group->stalls->len < 3 || since_unix_ns <= 0 ||
	    view_thread(view, first->thread)->stalls_dropped)
		return false;
	for (uint32_t i = 0; i < n_gaps && gaps[i].since_unix_ns < first->start_unix_ns; i++)
		since_unix_ns = MAX(since_unix_ns, gaps[i].until_unix_ns);

	double interval_ns =
		(double)(last->start_unix_ns - first->start_unix_ns) / (group->stalls->len - 1);

	return (double)first->start_unix_ns - (double)since_unix_ns >
	       QUIET_INTERVALS * MAX(interval_ns, (double)NS_PER_S);
}

static struct stall_group *group_new(const struct view *view, const GPtrArray *members)
{
	const struct episode *founder = members->pdata[0];
	struct stall_group *group = g_new(struct stall_group, 1);

	*group = (struct stall_group){founder->cause, g_ptr_array_new(), founder->stall,
				      founder->stall, find_shared_stack(view, members)};
	for (guint i = 0; i < members->len; i++)
		g_ptr_array_add(group->stalls,
				(void *)((const struct episode *)members->pdata[i])->stall);
	g_ptr_array_sort(group->stalls, compare_starts);
	group_sum(group, view);
	group->period_ns = recurrence_find_period((void *)group->stalls->pdata, group->stalls->len);
	group->began = group_began_in_period(group, view);
	return group;
}

static void group_free(void *group)
{
	g_ptr_array_unref(((struct stall_group *)group)->stalls);
	g_free(group);
}

/* One that waits for a peer is often the victim of another, which should be read first. */
static int rank_group(const struct stall_group *group, const struct view *view)
{
	enum lock_kind kind = view_lock(view, group->typical->wait.lock)->kind;

	if (group->cause == STALL_STARVED)
		return 2;
	return group->cause == STALL_BLOCKED && !group->typical->child_pid &&
	       (kind == LOCK_SOCKET || kind == LOCK_POLL || kind == LOCK_PIPE);
}

static int compare_groups(const void *left, const void *right, void *view)
{
	const struct stall_group *a = *(void *const *)left, *b = *(void *const *)right;

	return rank_group(a, view) - rank_group(b, view)
		       ?: compare_descending(a->total_ns, b->total_ns);
}

static void index_group(struct stall_groups *groups, uint32_t index)
{
	const struct stall_group *group = groups->groups->pdata[index];

	for (guint i = 0; i < group->stalls->len; i++) {
		struct profile_stall *stall = group->stalls->pdata[i];
		void *thread = GUINT_TO_POINTER(stall->thread);

		groups->group_of[stall - profile_stalls(groups->view->profile, NULL)] = index;
		if (!g_hash_table_contains(groups->threads, thread))
			g_hash_table_insert(groups->threads, thread, g_ptr_array_new());
		g_ptr_array_add(g_hash_table_lookup(groups->threads, thread), stall);
	}
}

void stall_groups_init(struct stall_groups *groups, const struct view *view)
{
	uint32_t count;
	const struct profile_stall *stalls = profile_stalls(view->profile, &count);

	*groups = (struct stall_groups){
		view, g_ptr_array_new_with_free_func(group_free), g_new(uint32_t, count),
		g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref)};
	if (count == 0)
		return;

	g_autofree struct episode *episodes = list_episodes(view, stalls, count);
	g_autoptr(GPtrArray) clusters = cluster(view, episodes, count);

	for (guint i = 0; i < clusters->len; i++)
		g_ptr_array_add(groups->groups, group_new(view, clusters->pdata[i]));
	g_ptr_array_sort_with_data(groups->groups, compare_groups, (void *)view);
	for (guint i = 0; i < groups->groups->len; i++)
		index_group(groups, i);
	for (uint32_t i = 0; i < count; i++) {
		stall_path_clear(&episodes[i].path);
		stall_path_clear(&episodes[i].heaviest);
	}
}

void stall_groups_clear(struct stall_groups *groups)
{
	g_ptr_array_unref(groups->groups);
	g_free(groups->group_of);
	g_hash_table_unref(groups->threads);
}

GPtrArray *stall_groups_of_entries(const struct stall_groups *groups,
				   const struct profile_entry *const *entries, uint32_t n_entries)
{
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
	GPtrArray *stalls = g_ptr_array_new();

	for (uint32_t i = 0; groups->groups->len > 0 && i < n_entries; i++) {
		if (i > 0 && entries[i]->thread == entries[i - 1]->thread)
			continue;

		GPtrArray *own =
			g_hash_table_lookup(groups->threads, GUINT_TO_POINTER(entries[i]->thread));

		if (own && g_hash_table_add(seen, own))
			g_ptr_array_extend(stalls, own, NULL, NULL);
	}
	g_ptr_array_sort(stalls, compare_starts);
	return stalls;
}

enum thread_state stall_group_state(const struct stall_group *group)
{
	enum thread_state state = group->typical->state;

	if (group->cause == STALL_STARVED || group->runnable_ns > group->total_ns / 2)
		return STATE_RUNNABLE;
	if (state != STATE_RUNNABLE)
		return state;
	return group->cause == STALL_WORKING ? STATE_RUNNING : STATE_BLOCKED;
}
