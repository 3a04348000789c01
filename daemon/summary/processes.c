#include "daemon/summary/processes.h"

#include "daemon/summary/header.h"

static void put_usage(const struct view *view, json_t *object, const struct times *times)
{
	view_put_times(view, object, times);
	view_put_cpu(view, object, times, period_covered_ns(view->profile));
}

static json_t *describe_row(const struct view *view, const struct group *group)
{
	const struct profile_process *process =
		&profile_processes(view->profile, NULL)[group->process];
	json_t *row = header_describe_process(process);

	json_object_set_new(row, "started", header_describe_instant(process->start_unix_ns));
	json_object_set_new(row, "ended", header_describe_instant(process->ended_unix_ns));
	json_object_set_new(
		row, "replaced",
		json_boolean(view->roster.latest_images[group->process] != group->process));
	put_integer(row, "n_threads", group->n_threads);
	put_usage(view, row, &group->times);
	return row;
}

static json_t *describe_sum(const struct view *view, const struct groups *groups, uint32_t first)
{
	json_t *json = json_object();
	struct times sum = {0};

	for (uint32_t i = first; i < groups->n_rows; i++)
		times_add(&sum, &groups->rows[i].times);
	put_integer(json, "n_processes", groups->n_rows - first);
	put_usage(view, json, &sum);
	return json;
}

json_t *processes_build(const struct profile *profile, const struct report_options *options)
{
	struct report_options by_process = {.group_by = GROUP_BY_PROCESS, .sort = options->sort};
	json_t *list = json_pack("{si}", "version", REPORT_VERSION), *rows = json_array();
	struct groups groups;
	struct view view;

	view_init(&view, profile, options->abridged, &options->origin);
	groups_init(&groups, &view, &by_process);

	uint32_t n_listed = MIN(groups.n_rows, options->thread_limit);

	json_object_set_new(list, "window", header_describe_window(profile));
	header_put_export(list, profile);
	header_put_pruning(list, profile, &options->origin);
	put_string(list, "sort", report_sort_name(options->sort));
	json_object_set_new(list, "totals", describe_sum(&view, &groups, 0));
	if (n_listed < groups.n_rows)
		json_object_set_new(list, "omitted", describe_sum(&view, &groups, n_listed));
	for (uint32_t i = 0; i < n_listed; i++)
		json_array_append_new(rows, describe_row(&view, &groups.rows[i]));
	json_object_set_new(list, "processes", rows);
	groups_clear(&groups);
	view_clear(&view);
	return list;
}
