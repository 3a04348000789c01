#include "client/query/fleet_documents.h"

#include "client/render/document.h"
#include "daemon/summary/tally.h"

#define N_FUNCTIONS 5

uint64_t fleet_covered_ns(const json_t *hosts)
{
	return get_integer(hosts, "covered_ns");
}

static void restate_rate(json_t *row, uint64_t covered_ns)
{
	if (json_object_get(row, "cpu_percent"))
		put_percent(row, "cpu_percent", get_integer(row, "running_ns"), covered_ns);
}

static void restate_rates(json_t *report, uint64_t covered_ns)
{
	json_t *process, *thread;
	size_t i, k;

	restate_rate(json_object_get(report, "totals"), covered_ns);
	restate_rate(json_object_get(report, "omitted"), covered_ns);
	json_array_foreach(json_object_get(report, "processes"), i, process) {
		json_array_foreach(json_object_get(process, "threads"), k, thread)
			restate_rate(thread, covered_ns);
	}
}

/* Those with the most running time of their own, in whatever thread or program. */
static json_t *list_functions(const struct profile *profile, uint64_t covered_ns)
{
	uint32_t n_entries;
	const struct profile_entry *entries = profile_entries(profile, &n_entries);
	g_auto(tally_t) functions = {0};
	json_t *rows = json_array();
	struct view view;

	view_init(&view, profile, false, &(struct report_origin){0});
	for (uint32_t i = 0; i < n_entries; i++) {
		if (!thread_state_is_on_cpu(entries[i].state) || !entries[i].ns)
			continue;

		struct sample sample = view_sample(&view, &entries[i]);

		tally_add(&functions, view.calls[sample.leaf].function, &view, &sample);
	}

	struct times sum = tally_sum(&functions, 0);
	uint32_t n_rows = tally_cut(&functions, SORT_RUNNING, NULL, &sum);

	for (uint32_t i = 0; i < MIN(n_rows, N_FUNCTIONS); i++) {
		uint64_t running_ns = times_running(&functions.rows[i].times);
		json_t *row = json_object();

		view_put_function(&view, row, functions.rows[i].key);
		put_integer(row, "running_ns", running_ns);
		put_percent(row, "percent", running_ns, times_running(&sum));
		put_percent(row, "cpu_percent", running_ns, covered_ns);
		json_array_append_new(rows, row);
	}
	view_clear(&view);
	return rows;
}

void fleet_adapt_report(json_t *report, const struct profile *profile, const struct source *source)
{
	uint64_t covered_ns = fleet_covered_ns(source->hosts);

	restate_rates(report, covered_ns);
	json_object_set_new(source->hosts, "functions", list_functions(profile, covered_ns));
	json_object_set(report, "fleet", source->hosts);
}

/* For each second covered, so that a host that was away for a while is not put lower. */
static double measure_host(const json_t *host, enum report_sort sort)
{
	struct times times = {get_integer(host, "samples"), {0}};

	times.weights[STATE_SPINNING] = get_integer(host, "spinning_ns");
	times.weights[STATE_RUNNING] =
		get_integer(host, "running_ns") - times.weights[STATE_SPINNING];
	times.weights[STATE_RUNNABLE] = get_integer(host, "runnable_ns");
	times.weights[STATE_WAITING] = get_integer(host, "waiting_ns");
	times.weights[STATE_BLOCKED] =
		get_integer(host, "blocked_ns") - times.weights[STATE_WAITING];
	return percent_of(sort == SORT_DEFAULT ? times_busy(&times) : times_measure(&times, sort),
			  fleet_covered_ns(host));
}

struct ranked_host {
	json_t *host;
	double measure;
};

static int compare_ranked(const void *left, const void *right)
{
	const struct ranked_host *a = left, *b = right;

	return (a->measure < b->measure) - (a->measure > b->measure);
}

/* The sort is stable, so equals stay in the order of their names. */
static GArray *sort_hosts(const json_t *hosts, enum report_sort sort)
{
	GArray *ranked = g_array_new(false, false, sizeof(struct ranked_host));
	json_t *host;
	size_t i;

	json_array_foreach(hosts, i, host) {
		struct ranked_host row = {host, sort == SORT_NAME ? 0 : measure_host(host, sort)};

		g_array_append_val(ranked, row);
	}
	g_array_sort(ranked, compare_ranked);
	return ranked;
}

/* Rates alone: the times of a large fleet's idle threads add up to more than 64 bits. */
static json_t *describe_totals(const json_t *fleet)
{
	g_autoptr(GArray) by_cpu = sort_hosts(json_object_get(fleet, "hosts"), SORT_RUNNING);
	const struct ranked_host *rows = (struct ranked_host *)by_cpu->data;
	double running_ns = 0;

	for (guint i = 0; i < by_cpu->len; i++)
		running_ns += get_number(rows[i].host, "running_ns");
	return json_pack("{sI sf sf}", "n_hosts", (json_int_t)by_cpu->len, "cpu_percent",
			 100 * running_ns / (double)fleet_covered_ns(fleet), "median_cpu_percent",
			 (rows[by_cpu->len / 2].measure + rows[(by_cpu->len - 1) / 2].measure) / 2);
}

void fleet_rank_hosts(json_t *list, const struct report_options *options)
{
	const json_t *fleet = json_object_get(list, "fleet");
	g_autoptr(GArray) ranked = sort_hosts(json_object_get(fleet, "hosts"), options->sort);
	json_t *rows = json_array();

	for (guint i = 0; i < MIN(ranked->len, options->thread_limit); i++)
		json_array_append(rows, g_array_index(ranked, struct ranked_host, i).host);
	put_string(list, "sort", report_sort_name(options->sort));
	json_object_set_new(list, "totals", describe_totals(fleet));
	json_object_set_new(list, "hosts", rows);
}
