#include "daemon/summary/header.h"

#include "daemon/profile/prune.h"

json_t *header_describe_instant(int64_t unix_ns)
{
	g_autoptr(GDateTime) second =
		unix_ns > 0 ? g_date_time_new_from_unix_utc(unix_ns / (int64_t)NS_PER_S) : NULL;

	if (!second)
		return json_null();

	g_autofree char *text = g_date_time_format(second, "%Y-%m-%dT%H:%M:%S");

	return json_sprintf("%s.%06dZ", text, (int)(unix_ns % NS_PER_S / NS_PER_US));
}

static json_t *describe_span(int64_t since_unix_ns, int64_t until_unix_ns)
{
	return json_pack("{so so}", "since", header_describe_instant(since_unix_ns), "until",
			 header_describe_instant(until_unix_ns));
}

json_t *header_describe_window(const struct profile *profile)
{
	const struct profile_info *info = profile_get_info(profile);
	json_t *window = describe_span(info->since_unix_ns, info->until_unix_ns);
	json_t *list = json_array();
	uint32_t n_gaps;
	const struct profile_gap *gaps = profile_gaps(profile, &n_gaps);

	for (uint32_t i = 0; i < n_gaps; i++)
		json_array_append_new(list,
				      describe_span(gaps[i].since_unix_ns, gaps[i].until_unix_ns));
	put_integer(window, "duration_ns", period_duration_ns(info));
	put_integer(window, "covered_ns", period_covered_ns(profile));
	json_object_set_new(window, "gaps", list);
	return window;
}

void header_put_states(json_t *document, const char *key, uint32_t states)
{
	json_auto_t *names = json_array();

	for (enum thread_state state = 0; state < N_THREAD_STATES; state++) {
		if (states & 1U << state)
			json_array_append_new(names, json_string(thread_state_name(state)));
	}
	if (states)
		json_object_set(document, key, names);
}

void header_put_export(json_t *document, const struct profile *profile)
{
	const struct profile_info *info = profile_get_info(profile);

	if (info->exported_with)
		put_string(document, "exported_with", info->exported_with);
	header_put_states(document, "exported_states", info->exported_states);
	put_flag(document, "exported_pruned", profile_was_pruned(profile));
}

bool header_is_saved_fleet(const struct profile *profile)
{
	return g_str_has_prefix(profile_get_info(profile)->exported_with ?: "", "--fleet ");
}

static struct times sum_entries(const struct profile *profile)
{
	bool counts_only = profile_get_info(profile)->counts_only;
	uint32_t count;
	const struct profile_entry *entries = profile_entries(profile, &count);
	struct times sum = {0};

	for (uint32_t i = 0; i < count; i++)
		sum.weights[entries[i].state] += counts_only ? entries[i].samples : entries[i].ns;
	return sum;
}

static void put_globs(json_t *pruning, const char *key, char *const *globs)
{
	json_t *list = json_array();

	for (; globs && *globs; globs++)
		json_array_append_new(list, json_string(*globs));
	json_object_set_new(pruning, key, list);
}

void header_put_pruning(json_t *document, const struct profile *profile,
			const struct report_origin *origin)
{
	if (!origin->selection || !selection_prunes(origin->selection))
		return;

	json_t *pruning = json_object();

	put_globs(pruning, "focus", origin->selection->focus);
	put_globs(pruning, "skip", origin->selection->skip);
	json_object_set_new(document, "pruning", pruning);
	if (!origin->whole || !origin->selection->focus)
		return;

	const struct profile_quality *quality = &profile_get_info(origin->whole)->quality;
	struct times kept = sum_entries(profile), whole = sum_entries(origin->whole);

	put_percent(pruning, "percent", times_total(&kept), times_total(&whole));
	put_percent(pruning, "running_percent", times_running(&kept), times_running(&whole));
	put_percent(pruning, "truncated_percent", quality->truncated, quality->samples);
}

json_t *header_describe_quality(const struct profile_info *info)
{
	const struct profile_quality *quality = &info->quality;
	json_t *json = json_object(), *causes = json_object();

	put_integer(json, "samples", quality->samples);
	put_integer(json, "lost", quality->lost);
	put_integer(json, "truncated", quality->truncated);
	put_integer(json, "unnamed", quality->unnamed);
	for (enum truncation cause = 0; cause < N_TRUNCATIONS; cause++) {
		if (quality->truncated_by[cause])
			put_integer(causes, truncation_name(cause), quality->truncated_by[cause]);
	}
	json_object_set_new(json, "truncated_by", causes);
	json_object_set_new(json, "cpu_hz", json_real(quality->cpu_hz));
	json_object_set_new(json, "sweep_hz", json_real(quality->sweep_hz));
	json_object_set_new(json, "counts_only", json_boolean(info->counts_only));
	json_object_set_new(json, "kernel_hidden", json_boolean(info->kernel_hidden));
	return json;
}

/* What all processes share. An earlier image may still have been in its parent's cgroup. */
static void put_placement(json_t *totals, const struct view *view)
{
	uint32_t n_processes;
	const struct profile_process *processes = profile_processes(view->profile, &n_processes);
	const char *unit = NULL, *container = NULL;

	for (uint32_t i = 0; i < n_processes; i++) {
		const struct profile_process *latest = &processes[view->roster.latest_images[i]];

		unit = i == 0 || latest->unit == unit ? latest->unit : NULL;
		container = i == 0 || latest->container == container ? latest->container : NULL;
	}
	put_string(totals, "unit", unit);
	put_string(totals, "container", container);
}

/* Where the profile is of one PID: its latest image, and the names of those before. */
static void put_only_process(json_t *totals, const struct view *view)
{
	uint32_t n_processes;
	const struct profile_process *processes = profile_processes(view->profile, &n_processes);
	const uint32_t *latest = view->roster.latest_images;
	json_auto_t *earlier = json_array();

	for (uint32_t i = 0; i < n_processes; i++) {
		if (latest[i] != latest[0])
			return;
		/* One that rules left out for a while has a row for before and one for after. */
		if (i != latest[0] &&
		    (!processes[i].id || processes[i].id != processes[latest[0]].id))
			json_array_append_new(earlier, json_string_nocheck(processes[i].comm));
	}
	if (n_processes == 0)
		return;

	json_t *process = header_describe_process(&processes[latest[0]]);

	json_object_set(process, "earlier_images", earlier);
	json_object_set_new(totals, "process", process);
}

json_t *header_describe_members(const struct view *view, uint32_t n_processes, uint32_t n_threads)
{
	json_t *totals = json_object();

	put_integer(totals, "n_processes", n_processes);
	put_integer(totals, "n_threads", n_threads);
	put_placement(totals, view);
	put_only_process(totals, view);
	return totals;
}

static json_t *describe_totals(const struct view *view, const struct groups *groups)
{
	json_t *totals = header_describe_members(view, groups->n_processes, groups->n_threads);

	view_put_times(view, totals, &groups->times);
	view_put_cpu(view, totals, &groups->times, period_covered_ns(view->profile));
	return totals;
}

/* Where children that the report leaves out ran for longer than all that it holds. */
static void put_busy_children(json_t *report, const struct view *view, const struct groups *groups)
{
	uint32_t n_processes;
	const struct profile_process *processes = profile_processes(view->profile, &n_processes);
	const struct profile_process *parent = NULL;
	uint64_t most_ns = times_running(&groups->times);

	for (uint32_t i = 0; i < n_processes; i++) {
		if (processes[i].children_running_ns > most_ns) {
			parent = &processes[i];
			most_ns = parent->children_running_ns;
		}
	}
	if (!parent)
		return;

	json_t *children = json_object();

	put_integer(children, "pid", parent->pid);
	put_integer(children, "n_processes", parent->n_children);
	json_object_set_new(children, "at_least", json_boolean(parent->children_at_least));
	put_integer(children, "running_ns", most_ns);
	json_object_set_new(report, "busy_children", children);
}

void header_put(json_t *report, const struct view *view, const struct groups *groups)
{
	const struct profile_info *info = profile_get_info(view->profile);

	put_integer(report, "version", REPORT_VERSION);
	json_object_set_new(report, "window", header_describe_window(view->profile));
	json_object_set_new(report, "quality", header_describe_quality(info));
	json_object_set_new(report, "totals", describe_totals(view, groups));
	header_put_export(report, view->profile);
	put_busy_children(report, view, groups);
}

json_t *header_describe_process(const struct profile_process *process)
{
	json_t *json = json_object();

	put_integer(json, "pid", process->pid);
	put_string(json, "comm", process->comm);
	put_string(json, "exe", process->exe ?: "");
	put_string(json, "cmdline", process->cmdline ?: "");
	put_string(json, "cgroup", process->cgroup);
	put_string(json, "unit", process->unit);
	put_string(json, "container", process->container);
	json_object_set_new(json, "exited", json_boolean(process->exited));
	return json;
}
