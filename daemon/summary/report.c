#include "daemon/summary/report.h"

#include "daemon/profile/lanes.h"
#include "daemon/summary/findings/findings.h"
#include "daemon/summary/header.h"
#include "daemon/summary/sections/sections.h"
#include "daemon/summary/stalls/describe.h"
#include "daemon/summary/timeline.h"
#include "daemon/summary/unnamed.h"

#define MAX_OMITTED_COMMANDS 3
/* On a busy host a second thread slows a report of 10,000 entries, by 2 ms of 30. */
#define MIN_ENTRIES_FOR_LANES 30000
#define OVERALL_SECTIONS                                                           \
	(1U << SECTION_FINDINGS | 1U << SECTION_THREADS | 1U << SECTION_TIMELINE | \
	 1U << SECTION_STALLS)

enum task {
	TASK_FINDINGS,
	TASK_UNNAMED,
	TASK_TIMELINE,
	TASK_FIRST_ROW,
};

struct builder {
	const struct report_options *options;
	struct view view;
	struct groups groups;
	struct ranking rankings[N_LANES];
	struct holders holders;
	struct stall_groups stalls;
	struct unnamed_survey unnamed;
	json_t *report;
	json_t *timelines; /* members of the report, which come after others */
	uint32_t n_listed;
	json_t **rows;
	json_t *processes;
	json_t **process_objects;    /* borrowed; NULL until one of its rows is listed */
	struct times *process_times; /* of the rows that belong to it alone */
};

static const struct profile_process *process_of(const struct builder *builder,
						const struct profile_entry *entry)
{
	return view_process_of(&builder->view, view_shown_thread(&builder->view, entry));
}

static json_t *append_process(struct builder *builder, const struct profile_process *process,
			      const struct times *times)
{
	json_t *json = header_describe_process(process);

	view_put_times(&builder->view, json, times);
	json_object_set_new_nocheck(json, "threads", json_array());
	json_array_append_new(builder->processes, json);
	return json;
}

/* A row that spans processes stands under one with PID 0, which has the labels that they share. */
static json_t *append_merged_process(struct builder *builder, const struct group *group)
{
	const struct profile_process *first = process_of(builder, group->entries[0]);
	struct profile_process merged = {.comm = first->comm,
					 .exe = first->exe,
					 .unit = first->unit,
					 .container = first->container,
					 .exited = true};

	for (uint32_t i = 0; i < group->n_entries; i++) {
		const struct profile_process *process = process_of(builder, group->entries[i]);

		merged.comm = process->comm == merged.comm ? merged.comm : "";
		merged.exe = process->exe == merged.exe ? merged.exe : NULL;
		merged.unit = process->unit == merged.unit ? merged.unit : NULL;
		merged.container = process->container == merged.container ? merged.container : NULL;
		merged.exited &= process->exited;
	}
	return append_process(builder, &merged, &group->times);
}

static json_t *find_process(struct builder *builder, uint32_t index)
{
	if (!builder->process_objects[index]) {
		builder->process_objects[index] = append_process(
			builder, &profile_processes(builder->view.profile, NULL)[index],
			&builder->process_times[index]);
		put_flag(builder->process_objects[index], "replaced",
			 builder->view.roster.latest_images[index] != index);
	}
	return builder->process_objects[index];
}

static void put_sections(struct subject *subject, json_t *thread)
{
	uint32_t wanted = subject->options->sections;
	json_t *omitted = json_object();

	/* These two refer to functions by index. */
	if (wanted & (1U << SECTION_PATHS | 1U << SECTION_GRAPH))
		wanted |= 1U << SECTION_INDEX;
	for (size_t i = 0; i < N_SECTIONS; i++) {
		const struct section *section = &sections[i];
		struct cutoff cutoff;
		bool cut = section_get_cutoff(section, subject->options, &cutoff);
		uint32_t n_omitted = 0;

		if (!section->build || !(wanted & (1U << i)))
			continue;
		json_object_set_new_nocheck(
			thread, section->name,
			section->build(subject, cut ? &cutoff : NULL, &n_omitted));
		if (n_omitted)
			put_integer(omitted, section->name, n_omitted);
	}
	json_object_set_new_nocheck(thread, "omitted_rows", omitted);
}

static json_t *describe_thread(const struct builder *builder, const struct subject *subject)
{
	const struct group *group = subject->group;
	const struct view *view = &builder->view;
	json_t *thread = json_object();

	put_integer(thread, "tid", group_tid(group));
	put_string(thread, "name", group->name);
	put_string(thread, "start_routine", subject_start_routine(subject));
	put_integer(thread, "rank", group - builder->groups.rows + 1);
	put_integer(thread, "n_threads", group->n_threads);
	put_integer(thread, "n_processes", group->n_processes);
	view_put_times(view, thread, &group->times);
	put_percent(thread, "percent", times_total(&group->times), times_total(subject->whole));
	put_percent(thread, "percent_of_report", times_total(&group->times),
		    times_total(&builder->groups.times));
	view_put_cpu(view, thread, &group->times, group->life_ns);
	if (group->stuck_now)
		json_object_set_new_nocheck(thread, "stuck_now",
					    wait_describe_present(view, group->stuck_now));
	subject_put_places(subject, thread);
	return thread;
}

static json_t *build_row(const struct builder *builder, uint32_t index, struct ranking *ranking)
{
	const struct report_options *options = builder->options;
	struct subject subject;

	subject_init(&subject, &builder->groups.rows[index], options, ranking);
	subject.holders = &builder->holders;

	json_t *thread = describe_thread(builder, &subject);
	bool has_sections = !options->brief && (options->sections & ~OVERALL_SECTIONS) &&
			    index < options->thread_limit;

	if (has_sections)
		put_sections(&subject, thread);
	if (has_sections || (!options->abridged && (options->sections & 1U << SECTION_STALLS)))
		json_object_set_new_nocheck(thread, "stalls",
					    stalls_list_for_row(&builder->stalls, subject.group));
	subject_clear(&subject);
	return thread;
}

/* Each task writes to a part of the builder that no other touches. */
static void run_task(void *data, uint32_t task, unsigned int lane)
{
	struct builder *builder = data;

	if (task == TASK_FINDINGS) {
		findings_put(builder->report, &builder->holders, &builder->options->origin,
			     FINDINGS_FOR_REPORT);
	} else if (task == TASK_UNNAMED) {
		for (uint32_t i = 0; i < builder->n_listed; i++)
			unnamed_survey_add(&builder->unnamed, &builder->view,
					   &builder->groups.rows[i]);
	} else if (task == TASK_TIMELINE) {
		timeline_put(builder->timelines, &builder->stalls, &builder->groups,
			     builder->options);
	} else {
		builder->rows[task - TASK_FIRST_ROW] =
			build_row(builder, task - TASK_FIRST_ROW, &builder->rankings[lane]);
	}
}

static void run_tasks(struct builder *builder)
{
	uint32_t n_entries;

	profile_entries(builder->view.profile, &n_entries);
	for (size_t lane = 0; lane < N_LANES; lane++)
		ranking_init(&builder->rankings[lane], &builder->view);
	lanes_run(TASK_FIRST_ROW + builder->n_listed, run_task, builder,
		  n_entries >= MIN_ENTRIES_FOR_LANES);
	for (size_t lane = 0; lane < N_LANES; lane++)
		ranking_clear(&builder->rankings[lane]);
}

static void list_row(struct builder *builder, uint32_t index)
{
	const struct group *group = &builder->groups.rows[index];
	json_t *process = group->process == SEVERAL_PROCESSES
				  ? append_merged_process(builder, group)
				  : find_process(builder, group->process);

	json_array_append_new(json_object_get(process, "threads"), builder->rows[index]);
}

/* A server with a thread for each request does its work in rows that are too many to list. */
static json_t *list_omitted_places(const struct builder *builder, uint32_t n_listed)
{
	g_autoptr(GArray) samples = g_array_new(false, false, sizeof(struct sample));

	for (uint32_t i = n_listed; i < builder->groups.n_rows; i++) {
		const struct group *group = &builder->groups.rows[i];

		for (uint32_t j = 0; j < group->n_entries; j++) {
			if (!thread_state_is_on_cpu(group->entries[j]->state))
				continue;

			struct sample sample = view_sample(&builder->view, group->entries[j]);

			g_array_append_val(samples, sample);
		}
	}
	return subject_list_running_places(
		&(struct subject){&builder->view, .samples = (struct sample *)samples->data,
				  .n_samples = samples->len});
}

/* Thousands of short processes can outweigh every row listed, so they are summed by command. */
static json_t *describe_omitted(const struct builder *builder, uint32_t n_listed)
{
	const struct view *view = &builder->view;
	g_auto(tally_t) commands = {0};
	json_t *omitted = json_object(), *busiest = json_array();
	uint64_t n_threads = 0;

	for (uint32_t i = n_listed; i < builder->groups.n_rows; i++) {
		const struct group *group = &builder->groups.rows[i];

		n_threads += group->n_threads;
		for (uint32_t j = 0; j < group->n_entries; j++) {
			const char *comm = process_of(builder, group->entries[j])->comm;

			view_add_times(view, &tally_row(&commands, (uintptr_t)comm, comm)->times,
				       group->entries[j]);
		}
	}

	struct times sum = tally_sum(&commands, 0);
	uint32_t n_commands = tally_cut(&commands, SORT_RUNNING, NULL, &sum);

	for (uint32_t i = 0; i < MIN(n_commands, MAX_OMITTED_COMMANDS); i++) {
		json_t *command = json_object();

		put_string(command, "name", commands.rows[i].name);
		put_percent(command, "percent", times_running(&commands.rows[i].times),
			    times_running(&sum));
		json_array_append_new(busiest, command);
	}
	put_integer(omitted, "n_rows", builder->groups.n_rows - n_listed);
	put_integer(omitted, "n_threads", n_threads);
	view_put_times(view, omitted, &sum);
	put_percent(omitted, "percent_of_report", times_total(&sum),
		    times_total(&builder->groups.times));
	view_put_cpu(view, omitted, &sum, period_covered_ns(view->profile));
	json_object_set_new(omitted, "commands", busiest);
	json_object_set_new(omitted, "running_in", list_omitted_places(builder, n_listed));
	return omitted;
}

static json_t *describe_cutoffs(const struct report_options *options)
{
	json_t *cutoffs = json_object();
	struct cutoff cutoff;

	for (size_t i = 0; i < N_SECTIONS; i++) {
		if (((options->sections | DEFAULT_SECTIONS) & 1U << i) &&
		    section_get_cutoff(&sections[i], options, &cutoff))
			json_object_set_new(cutoffs, sections[i].name,
					    json_pack("{sf sf sI}", "percent", cutoff.percent,
						      "cumulative_percent",
						      cutoff.cumulative_percent, "minimum_rows",
						      (json_int_t)cutoff.minimum_rows));
	}
	return cutoffs;
}

static uint32_t count_listed(const struct report_options *options, uint32_t n_rows)
{
	uint32_t limit = options->thread_limit;

	if (options->abridged)
		limit = MAX(limit, ABRIDGED_SUMMARY_ROWS);
	return MIN(limit, n_rows);
}

static void put_rows(struct builder *builder, json_t *report)
{
	const struct groups *groups = &builder->groups;
	uint32_t n_listed = builder->n_listed, n_processes;

	profile_processes(builder->view.profile, &n_processes);

	g_autofree json_t **process_objects = g_new0(json_t *, n_processes);
	g_autofree struct times *process_times = g_new0(struct times, n_processes);

	builder->process_objects = process_objects;
	builder->process_times = process_times;
	for (uint32_t i = 0; i < groups->n_rows; i++) {
		if (groups->rows[i].process != SEVERAL_PROCESSES)
			times_add(&process_times[groups->rows[i].process], &groups->rows[i].times);
	}
	/* The one process that was asked about is described even if it has no rows. */
	if (n_processes == 1)
		find_process(builder, 0);
	for (uint32_t i = 0; i < n_listed; i++)
		list_row(builder, i);
	if (n_listed < groups->n_rows)
		json_object_set_new(report, "omitted", describe_omitted(builder, n_listed));
}

json_t *report_build(const struct profile *profile, const struct report_options *options)
{
	json_t *report = json_object();
	struct builder builder = {.options = options,
				  .report = report,
				  .timelines = json_object(),
				  .processes = json_array()};

	view_init(&builder.view, profile, options->abridged, &options->origin);
	groups_init(&builder.groups, &builder.view, options);
	holders_init(&builder.holders, &builder.view);
	stall_groups_init(&builder.stalls, &builder.view);
	builder.n_listed = count_listed(options, builder.groups.n_rows);
	builder.rows = g_new(json_t *, builder.n_listed);

	header_put(report, &builder.view, &builder.groups);
	if (options->origin.selection)
		header_put_states(report, "states", options->origin.selection->states);
	header_put_pruning(report, profile, &options->origin);
	run_tasks(&builder);
	json_object_set_new(report, "options", report_options_to_json(options));
	json_object_set_new(report, "cutoffs", describe_cutoffs(options));
	put_rows(&builder, report);
	json_object_update_new(report, builder.timelines);
	json_object_set_new(report, "stalls", stalls_describe(&builder.stalls));
	json_object_set_new(report, "unnamed_modules", unnamed_survey_finish(&builder.unnamed));
	json_object_set_new(report, "processes", builder.processes);

	stall_groups_clear(&builder.stalls);
	holders_clear(&builder.holders);
	g_free(builder.rows);
	groups_clear(&builder.groups);
	view_clear(&builder.view);
	return report;
}

bool report_check(const json_t *report, GError **error)
{
	if (json_integer_value(json_object_get(report, "version")) == REPORT_VERSION &&
	    json_is_array(json_object_get(report, "processes")))
		return true;
	g_set_error(error, PROFILE_ERROR, PROFILE_ERROR_INVALID,
		    "the report is not of version %d; use matching profd and profctl",
		    REPORT_VERSION);
	return false;
}
