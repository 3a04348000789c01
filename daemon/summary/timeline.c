#include "daemon/summary/timeline.h"

#include "daemon/summary/curve.h"
#include "daemon/summary/header.h"
#include "daemon/summary/stalls/describe.h"

#define NO_POINT UINT32_MAX

/* The points of SERIES_PERIOD as a list for each thread. */
struct point_lists {
	const struct profile *profile;
	const struct profile_point *points;
	uint32_t *first;		/* by thread */
	uint32_t *next;			/* by point */
	const struct group **drawn_for; /* by thread: the last group that counted it */
};

static bool wants_timeline(const struct report_options *options)
{
	return !options->brief && (options->sections & (1U << SECTION_TIMELINE));
}

static bool wants_recent(const struct report_options *options)
{
	return options->sections & (1U << SECTION_THREADS);
}

void timeline_request(struct selection *selection, const struct report_options *options)
{
	selection->period_buckets = wants_timeline(options) ? TIMELINE_BUCKETS : 0;
	selection->recent_buckets = wants_recent(options) ? TIMELINE_BUCKETS : 0;
}

static json_t *describe_axis(const struct profile_axis *axis)
{
	return json_pack("{so so sI}", "since", header_describe_instant(axis->since_unix_ns),
			 "until", header_describe_instant(axis->until_unix_ns), "bucket_ns",
			 (json_int_t)(axis->until_unix_ns - axis->since_unix_ns) / axis->n_buckets);
}

/* The running time of all threads. False, with nothing set, if there is none. */
static bool put_total(json_t *object, const struct profile *profile, enum series_id series)
{
	uint32_t n_points;
	const struct profile_point *points = profile_points(profile, &n_points);
	g_auto(curve_t) curve;

	curve_init(&curve, profile, series);
	for (uint32_t i = 0; i < n_points; i++) {
		if (points[i].series == series && points[i].state == STATE_RUNNING)
			curve_add(&curve, &points[i]);
	}
	if (!curve.empty)
		curve_put(&curve, object);
	return !curve.empty;
}

static void point_lists_init(struct point_lists *lists, const struct profile *profile)
{
	uint32_t n_threads, n_points;

	profile_threads(profile, &n_threads);
	lists->profile = profile;
	lists->points = profile_points(profile, &n_points);
	lists->first = g_new(uint32_t, n_threads);
	lists->next = g_new(uint32_t, n_points);
	lists->drawn_for = g_new0(const struct group *, n_threads);
	for (uint32_t i = 0; i < n_threads; i++)
		lists->first[i] = NO_POINT;
	for (uint32_t i = 0; i < n_points; i++) {
		if (lists->points[i].series != SERIES_PERIOD)
			continue;
		lists->next[i] = lists->first[lists->points[i].thread];
		lists->first[lists->points[i].thread] = i;
	}
}

static void point_lists_clear(struct point_lists *lists)
{
	g_free(lists->first);
	g_free(lists->next);
	g_free(lists->drawn_for);
}

static json_t *describe_states(const struct point_lists *lists, const struct group *group)
{
	struct curve curves[N_THREAD_STATES];
	json_t *states = json_array();

	for (enum thread_state state = 0; state < N_THREAD_STATES; state++)
		curve_init(&curves[state], lists->profile, SERIES_PERIOD);
	for (uint32_t i = 0; i < group->n_entries; i++) {
		uint32_t thread = group->entries[i]->thread;

		if (lists->drawn_for[thread] == group)
			continue;
		lists->drawn_for[thread] = group;
		for (uint32_t at = lists->first[thread]; at != NO_POINT; at = lists->next[at])
			curve_add(&curves[lists->points[at].state], &lists->points[at]);
	}
	for (enum thread_state state = 0; state < N_THREAD_STATES; state++) {
		json_auto_t *line = json_pack("{ss}", "state", thread_state_name(state));

		if (!curves[state].empty) {
			curve_put(&curves[state], line);
			json_array_append(states, line);
		}
		curve_clear(&curves[state]);
	}
	return states;
}

static json_t *describe_row(const struct point_lists *lists, const struct group *group,
			    uint32_t rank)
{
	const struct profile_process *processes = profile_processes(lists->profile, NULL);
	json_t *row = json_object();

	put_integer(row, "rank", rank);
	put_integer(row, "pid",
		    group->process == SEVERAL_PROCESSES ? 0 : processes[group->process].pid);
	put_integer(row, "tid", group_tid(group));
	put_string(row, "name", group->name);
	put_integer(row, "n_threads", group->n_threads);
	json_object_set_new(row, "states", describe_states(lists, group));
	return row;
}

static json_t *describe_timeline(const struct stall_groups *stalls, const struct groups *groups,
				 uint32_t n_rows)
{
	const struct profile *profile = stalls->view->profile;
	const struct profile_axis *axis = &profile_get_info(profile)->axes[SERIES_PERIOD];
	json_t *timeline = describe_axis(axis);
	json_auto_t *total = json_object();
	json_t *rows = json_array();
	struct point_lists lists;

	if (put_total(total, profile, SERIES_PERIOD))
		json_object_set(timeline, "running", total);
	point_lists_init(&lists, profile);
	for (uint32_t i = 0; i < n_rows; i++) {
		json_t *row = describe_row(&lists, &groups->rows[i], i + 1);

		stalls_put_marks(row, stalls, &groups->rows[i], axis);
		json_array_append_new(rows, row);
	}
	stalls_put_marks(timeline, stalls, NULL, axis);
	point_lists_clear(&lists);
	json_object_set_new(timeline, "threads", rows);
	return timeline;
}

void timeline_put(json_t *report, const struct stall_groups *stalls, const struct groups *groups,
		  const struct report_options *options)
{
	const struct view *view = stalls->view;
	const struct profile_axis *axes = profile_get_info(view->profile)->axes;

	if (wants_recent(options) && curve_axis_is_usable(&axes[SERIES_RECENT])) {
		json_auto_t *recent = describe_axis(&axes[SERIES_RECENT]);

		stalls_put_marks(recent, stalls, NULL, &axes[SERIES_RECENT]);
		if (put_total(recent, view->profile, SERIES_RECENT))
			json_object_set(report, "recent", recent);
	}
	if (wants_timeline(options) && curve_axis_is_usable(&axes[SERIES_PERIOD]))
		json_object_set_new(report, "timeline",
				    describe_timeline(stalls, groups,
						      MIN(groups->n_rows, options->thread_limit)));
}
