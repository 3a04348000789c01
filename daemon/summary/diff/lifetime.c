#include "daemon/summary/diff/lifetime.h"

/* The latest image of the process that all others are images or descendants of; or NULL. */
static const struct profile_process *find_root(const struct view *view)
{
	uint32_t count, root = 0;
	const struct profile_process *processes = profile_processes(view->profile, &count);
	const uint32_t *latest = view->roster.latest_images;
	int64_t since_ns = profile_get_info(view->profile)->since_unix_ns;

	for (uint32_t i = 1; i < count; i++) {
		if (profile_process_descends_from(&processes[root], processes[i].pid, since_ns))
			root = i;
	}
	for (uint32_t i = 0; i < count; i++) {
		if (latest[i] != latest[root] &&
		    !profile_process_descends_from(&processes[i], processes[root].pid, since_ns))
			return NULL;
	}
	return count ? &processes[latest[root]] : NULL;
}

static uint64_t covered_since(const struct profile *profile, int64_t since_unix_ns)
{
	const struct profile_info *info = profile_get_info(profile);
	int64_t since_ns = CLAMP(since_unix_ns, info->since_unix_ns, info->until_unix_ns);
	uint64_t covered_ns = info->until_unix_ns - since_ns;
	uint32_t n_gaps;
	const struct profile_gap *gaps = profile_gaps(profile, &n_gaps);

	for (uint32_t i = 0; i < n_gaps; i++) {
		int64_t from_ns = MAX(gaps[i].since_unix_ns, since_ns);

		if (gaps[i].until_unix_ns > from_ns)
			covered_ns -= MIN(covered_ns, (uint64_t)(gaps[i].until_unix_ns - from_ns));
	}
	return covered_ns;
}

/* A main thread is always in some state. 0 if it is absent, or its other states seem to be. */
static uint64_t sum_main_thread(const struct view *view, const struct profile_process *root)
{
	const struct profile_process *processes = profile_processes(view->profile, NULL);
	uint32_t n_threads;
	const struct profile_thread *threads = profile_threads(view->profile, &n_threads);
	struct times main = {0};
	uint64_t longest_ns = 0;

	for (uint32_t i = 0; i < n_threads; i++) {
		if (&processes[view->roster.latest_images[threads[i].process]] != root ||
		    !threads[i].tid)
			continue;
		longest_ns = MAX(longest_ns, view->roster.threads[i].life);
		if (threads[i].tid == root->pid)
			times_add(&main, &view->roster.threads[i].times);
	}

	uint64_t largest_ns =
		MAX(MAX(times_running(&main), times_blocked(&main)), main.weights[STATE_RUNNABLE]);

	return largest_ns < times_total(&main) ? MAX(times_total(&main), longest_ns) : 0;
}

/* 0 if it is unknown. What a focus left of the main thread says nothing of its life. */
static uint64_t measure_exited(const struct view *view, const struct profile_process *root,
			       uint64_t since_start_ns)
{
	if (!view->pruned)
		return sum_main_thread(view, root);
	if (!root->ended_unix_ns)
		return 0;
	return since_start_ns -
	       MIN(covered_since(view->profile, root->ended_unix_ns), since_start_ns);
}

/* As when a service daemonizes. */
static bool root_is_outlived(const struct view *view, uint64_t lived_ns)
{
	const struct profile_process *processes = profile_processes(view->profile, NULL);
	uint32_t n_threads;
	const struct profile_thread *threads = profile_threads(view->profile, &n_threads);

	for (uint32_t i = 0; i < n_threads; i++)
		if (!processes[view->roster.latest_images[threads[i].process]].exited ||
		    (threads[i].tid && view->roster.threads[i].life > lived_ns))
			return true;
	return false;
}

uint64_t lifetime_measure(const struct view *view)
{
	uint64_t covered_ns = period_covered_ns(view->profile);
	const struct profile_process *root = covered_ns ? find_root(view) : NULL;

	if (!root || view->counts_only)
		return covered_ns;

	uint64_t since_start_ns = covered_since(view->profile, root->start_unix_ns) ?: covered_ns;
	uint64_t lived_ns = root->exited ? measure_exited(view, root, since_start_ns) : 0;

	return lived_ns && !root_is_outlived(view, lived_ns) ? MIN(lived_ns, since_start_ns)
							     : since_start_ns;
}
