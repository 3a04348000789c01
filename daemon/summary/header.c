#include "daemon/summary/header.h"

#define NS_PER_SECOND INT64_C(1000000000)

/* RFC 3339 in UTC, to the microsecond; null for a time that is unknown. */
static json_t *describe_instant(int64_t unix_ns)
{
	g_autoptr(GDateTime) second =
		unix_ns > 0 ? g_date_time_new_from_unix_utc(unix_ns / NS_PER_SECOND) : NULL;

	if (!second)
		return json_null();

	g_autofree char *text = g_date_time_format(second, "%Y-%m-%dT%H:%M:%S");

	return json_sprintf("%s.%06dZ", text, (int)(unix_ns % NS_PER_SECOND / 1000));
}

static json_t *describe_window(const struct profile_info *info)
{
	json_t *window = json_pack("{so so}", "since", describe_instant(info->since_unix_ns),
				   "until", describe_instant(info->until_unix_ns));

	put_integer(window, "duration_ns", header_duration_ns(info));
	return window;
}

uint64_t header_duration_ns(const struct profile_info *info)
{
	if (info->since_unix_ns <= 0 || info->until_unix_ns < info->since_unix_ns)
		return 0;
	return info->until_unix_ns - info->since_unix_ns;
}

static json_t *describe_quality(const struct profile_info *info)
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

static json_t *describe_totals(const struct view *view, const struct groups *groups)
{
	uint32_t n_processes;
	const struct profile_process *processes = profile_processes(view->profile, &n_processes);
	const char *unit = n_processes ? processes[0].unit : NULL;
	const char *container = n_processes ? processes[0].container : NULL;
	uint64_t duration_ns = header_duration_ns(profile_get_info(view->profile));
	json_t *totals = json_object();

	for (uint32_t i = 1; i < n_processes; i++) {
		unit = processes[i].unit == unit ? unit : NULL;
		container = processes[i].container == container ? container : NULL;
	}
	put_integer(totals, "n_processes", groups->n_processes);
	put_integer(totals, "n_threads", groups->n_threads);
	put_string(totals, "unit", unit);
	put_string(totals, "container", container);
	view_put_times(view, totals, &groups->times);
	if (duration_ns && !view->counts_only)
		put_percent(totals, "cpu_percent", times_running(&groups->times), duration_ns);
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
	put_integer(children, "running_ns", most_ns);
	json_object_set_new(report, "busy_children", children);
}

void header_put(json_t *report, const struct view *view, const struct groups *groups)
{
	const struct profile_info *info = profile_get_info(view->profile);

	put_integer(report, "version", REPORT_VERSION);
	json_object_set_new(report, "window", describe_window(info));
	json_object_set_new(report, "quality", describe_quality(info));
	json_object_set_new(report, "findings", json_array());
	json_object_set_new(report, "totals", describe_totals(view, groups));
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
