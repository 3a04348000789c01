#include "daemon/profile/filter.h"

#define NOT_COPIED UINT32_MAX

struct filter {
	const struct profile *from;
	struct profile *to;
	uint32_t *process_copies;
	uint32_t *thread_copies;
};

/* Interning distinct rows in order gives each the index that it had. */
void profile_copy_names(const struct profile *from, struct profile *to)
{
	uint32_t n_modules, n_functions, n_frames, n_locks;
	const struct profile_module *modules = profile_modules(from, &n_modules);
	const struct profile_function *functions = profile_functions(from, &n_functions);
	const struct profile_frame *frames = profile_frames(from, &n_frames);
	const struct profile_lock *locks = profile_locks(from, &n_locks);

	for (uint32_t i = 0; i < n_modules; i++)
		profile_intern_module(to, &modules[i]);
	for (uint32_t i = 0; i < n_functions; i++)
		profile_intern_function(to, &functions[i]);
	for (uint32_t i = 0; i < n_frames; i++)
		profile_intern_frame(to, &frames[i]);
	for (uint32_t i = NO_LOCK + 1; i < n_locks; i++)
		profile_intern_lock(to, &locks[i]);
}

static void copy_stacks(const struct profile *from, struct profile *to)
{
	uint32_t n_stacks;
	const struct profile_stack *stacks = profile_stacks(from, &n_stacks);

	for (uint32_t i = STACK_EMPTY + 1; i < n_stacks; i++)
		profile_intern_stack(to, stacks[i].caller, stacks[i].frame);
}

/* Holders may lie outside a selection, so all are kept. */
static void copy_holdings(const struct profile *from, struct profile *to)
{
	uint32_t n_holdings;
	const struct profile_holding *holdings = profile_holdings(from, &n_holdings);

	for (uint32_t i = 0; i < n_holdings; i++)
		profile_add_holding(to, &holdings[i]);
}

static bool entry_matches(const struct profile *profile, const struct profile_entry *entry,
			  const struct selection *selection)
{
	const struct profile_thread *thread = &profile_threads(profile, NULL)[entry->thread];
	const struct profile_process *process = &profile_processes(profile, NULL)[thread->process];
	int64_t since_unix_ns = profile_get_info(profile)->since_unix_ns;

	return (!selection->pid || selection->pid == process->pid ||
		(selection->children &&
		 profile_process_descends_from(process, selection->pid, since_unix_ns))) &&
	       selection_matches_state(selection, entry->state) &&
	       selection_matches_thread(selection, thread->tid, thread->name) &&
	       selection_matches_labels(selection, process) &&
	       selection_matches_cmdline(selection, entry->title ? entry->title : process->cmdline);
}

static uint32_t copy_thread(struct filter *filter, uint32_t index)
{
	if (filter->thread_copies[index] != NOT_COPIED)
		return filter->thread_copies[index];

	struct profile_thread thread = profile_threads(filter->from, NULL)[index];
	uint32_t *process = &filter->process_copies[thread.process];

	if (*process == NOT_COPIED)
		*process = profile_add_process(
			filter->to, &profile_processes(filter->from, NULL)[thread.process]);
	thread.process = *process;
	filter->thread_copies[index] = profile_add_thread(filter->to, &thread);
	return filter->thread_copies[index];
}

static void copy_presences(struct filter *filter, const struct selection *selection)
{
	uint32_t count;
	const struct profile_presence *presences = profile_presences(filter->from, &count);

	for (uint32_t i = 0; i < count; i++) {
		struct profile_presence presence = presences[i];
		struct profile_entry probe = {presence.thread, presence.stack, presence.state};

		if (!entry_matches(filter->from, &probe, selection))
			continue;
		presence.thread = copy_thread(filter, presence.thread);
		profile_add_presence(filter->to, &presence);
	}
}

static void copy_stalls(struct filter *filter, const struct selection *selection)
{
	uint32_t count;
	const struct profile_stall *stalls = profile_stalls(filter->from, &count);

	for (uint32_t i = 0; i < count; i++) {
		struct profile_stall stall = stalls[i];

		stall.thread = filter->thread_copies[stall.thread];
		if (stall.thread != NOT_COPIED && selection_matches_state(selection, stall.state))
			profile_add_stall(filter->to, &stall);
	}
}

static void copy_times(struct filter *filter, const struct selection *selection)
{
	uint32_t n_gaps, n_points;
	const struct profile_gap *gaps = profile_gaps(filter->from, &n_gaps);
	const struct profile_point *points = profile_points(filter->from, &n_points);

	for (uint32_t i = 0; i < n_gaps; i++)
		profile_add_gap(filter->to, &gaps[i]);
	for (uint32_t i = 0; i < n_points; i++) {
		struct profile_point point = points[i];

		point.thread = filter->thread_copies[point.thread];
		if (point.thread != NOT_COPIED && selection_matches_state(selection, point.state))
			profile_add_point(filter->to, &point);
	}
}

static uint32_t *copies_new(uint32_t count)
{
	uint32_t *copies = g_new(uint32_t, count);

	for (uint32_t i = 0; i < count; i++)
		copies[i] = NOT_COPIED;
	return copies;
}

struct profile *profile_filter(const struct profile *profile, const struct selection *selection,
			       GError **error)
{
	uint32_t n_processes, n_threads, n_entries, n_kept;
	const struct profile_entry *entries = profile_entries(profile, &n_entries);

	profile_processes(profile, &n_processes);
	profile_threads(profile, &n_threads);

	g_autoptr(profile_t) result = profile_new();
	g_autofree uint32_t *process_copies = copies_new(n_processes);
	g_autofree uint32_t *thread_copies = copies_new(n_threads);
	struct filter filter = {profile, result, process_copies, thread_copies};

	profile_copy_names(profile, result);
	copy_stacks(profile, result);
	copy_holdings(profile, result);
	for (uint32_t i = 0; i < n_entries; i++) {
		struct profile_entry entry = entries[i];

		if (!entry_matches(profile, &entry, selection))
			continue;
		entry.thread = copy_thread(&filter, entry.thread);
		profile_add_entry(result, &entry);
	}
	profile_entries(result, &n_kept);
	if (n_kept == 0) {
		g_set_error(error, PROFILE_ERROR, PROFILE_ERROR_NO_MATCH,
			    "nothing in the profile matches the selection; "
			    "report on it without one to see what it holds");
		return NULL;
	}
	copy_presences(&filter, selection);
	copy_stalls(&filter, selection);
	copy_times(&filter, selection);
	profile_set_info(result, profile_get_info(profile));
	profile_count_quality(result);
	return g_steal_pointer(&result);
}
