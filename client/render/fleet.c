#include "client/render/fleet.h"

#include "client/render/csv.h"
#include "client/render/limits.h"
#include "client/render/period.h"

#define MAX_HOSTS_NAMED 3
#define LABEL_COLUMN 9
#define RATE_WIDTH 8
#define WIDE_WIDTH 10

typedef char *host_remark(const json_t *host);

/* Appends "a (remark), b (remark) and 7 more". @remark may be NULL. */
static void append_names(GString *text, const json_t *hosts, host_remark *remark)
{
	size_t count = json_array_size(hosts);

	for (size_t i = 0; i < MIN(count, MAX_HOSTS_NAMED); i++) {
		const json_t *host = json_array_get(hosts, i);
		g_autofree char *words = remark ? remark(host) : NULL;

		g_string_append_printf(text, "%s%s", i ? ", " : "", get_string(host, "name"));
		if (words)
			g_string_append_printf(text, " (%s)", words);
	}
	if (count > MAX_HOSTS_NAMED)
		g_string_append_printf(text, " and %zu more", count - MAX_HOSTS_NAMED);
}

char *fleet_format_hosts(const json_t *fleet)
{
	const json_t *hosts = json_object_get(fleet, "hosts");
	json_int_t n_unmatched = get_integer(fleet, "n_unmatched");
	g_autofree char *count =
		text_format_count((json_int_t)json_array_size(hosts), "host", "hosts");
	g_autofree char *others = text_format_count(n_unmatched, "other", "others");
	GString *text = g_string_new(count);

	append_names(g_string_append(text, ": "), hosts, NULL);
	if (n_unmatched)
		g_string_append_printf(text, "; no match on %s", others);
	return g_string_free(text, false);
}

static char *remark_coverage(const json_t *host)
{
	return period_format_length(get_number(host, "covered_ns"));
}

static char *remark_silence(const json_t *host)
{
	g_autoptr(GDateTime) until = get_local_time(host, "until");

	return until ? g_date_time_format(until, "since %T") : NULL;
}

/* The few that cover least come first, in order. */
static json_t *list_partial(const json_t *fleet)
{
	json_t *partial = json_array(), *host;
	size_t i;

	json_array_foreach(json_object_get(fleet, "hosts"), i, host) {
		size_t place = 0;

		if (!get_flag(host, "partial"))
			continue;
		while (place < MIN(json_array_size(partial), MAX_HOSTS_NAMED) &&
		       get_integer(json_array_get(partial, place), "covered_ns") <=
			       get_integer(host, "covered_ns"))
			place++;
		json_array_insert(partial,
				  place < MAX_HOSTS_NAMED ? place : json_array_size(partial), host);
	}
	return partial;
}

static void add_caveat(GPtrArray *caveats, const char *label, const json_t *hosts, const char *what,
		       host_remark *remark)
{
	if (json_array_size(hosts) == 0)
		return;

	g_autofree char *count =
		text_format_count((json_int_t)json_array_size(hosts), "host", "hosts");
	GString *text = g_string_new(NULL);

	g_string_printf(text, "%s pushed %s of the period: ", count, what);
	append_names(text, hosts, remark);
	g_ptr_array_add(caveats, g_strdup(label));
	g_ptr_array_add(caveats, g_string_free(text, false));
}

GPtrArray *fleet_list_caveats(const json_t *fleet)
{
	GPtrArray *caveats = g_ptr_array_new_with_free_func(g_free);
	json_auto_t *partial = list_partial(fleet);
	g_autofree char *stackless = period_format_length(get_number(fleet, "stackless_ns"));

	add_caveat(caveats, "Partial", partial, "only part", remark_coverage);
	add_caveat(caveats, "Silent", json_object_get(fleet, "silent"), "none", remark_silence);
	if (get_integer(fleet, "n_damaged")) {
		g_autofree char *count =
			text_format_count(get_integer(fleet, "n_damaged"), "batch", "batches");

		g_ptr_array_add(caveats, g_strdup("Damaged"));
		g_ptr_array_add(
			caveats,
			g_strdup_printf(
				"%s left out: the store has lost or repeated some of the rows",
				count));
	}
	if (get_integer(fleet, "stackless_ns")) {
		g_ptr_array_add(caveats, g_strdup("Stacks"));
		g_ptr_array_add(
			caveats,
			g_strdup_printf("%s of thread time is only [other]: its stacks are "
					"too rare to fetch, or the store has lost their names",
					stackless));
	}
	return caveats;
}

void fleet_print_caveats(struct canvas *canvas, const json_t *document, size_t column)
{
	g_autoptr(GPtrArray) caveats = fleet_list_caveats(json_object_get(document, "fleet"));

	for (guint i = 0; i < caveats->len; i += 2)
		canvas_labelled(canvas, caveats->pdata[i], column, STYLE_WARM,
				caveats->pdata[i + 1]);
}

void fleet_print_functions(const struct page *page)
{
	const json_t *rows = json_object_get(json_object_get(page->report, "fleet"), "functions");
	size_t width = MAX(page->time_width, strlen("Running")), i;
	struct canvas *canvas = page->canvas;
	const json_t *row;

	if (json_array_size(rows) == 0)
		return;
	canvas_title(canvas, "Busiest Functions, on all hosts together");
	canvas_cell(canvas, STYLE_FAINT, RATE_WIDTH, "%% Share");
	canvas_cell(canvas, STYLE_FAINT, RATE_WIDTH, "%% CPU");
	canvas_cell(canvas, STYLE_FAINT, width, "Running");
	canvas_put(canvas, STYLE_FAINT, "Function, without its callees");
	canvas_end_line(canvas);
	json_array_foreach(rows, i, row) {
		g_autofree char *time = text_format_seconds(page, get_number(row, "running_ns"));
		double share = get_number(row, "percent");

		canvas_cell(canvas, text_heat(share), RATE_WIDTH, "%.1f", share);
		canvas_cell(canvas, STYLE_PLAIN, RATE_WIDTH, "%.1f",
			    get_number(row, "cpu_percent"));
		canvas_cell(canvas, STYLE_PLAIN, width, "%s", time);
		text_put_function(page, row, NULL, canvas_room(canvas, 0));
		canvas_end_line(canvas);
	}
}

struct host_table {
	struct canvas *canvas;
	const char *key; /* of the rate beside % CPU; the one sorted by, if that is another */
	const char *heading;
	bool has_stalls;
};

static struct host_table lay_out_hosts(struct canvas *canvas, const json_t *list)
{
	static const char *const rates[][3] = {
		{"blocked", "blocked_ns", "% Blocked"},
		{"time", "blocked_ns", "% Blocked"},
		{"waiting", "waiting_ns", "% Waiting"},
		{"spinning", "spinning_ns", "% Spinning"},
	};
	struct host_table table = {canvas, "runnable_ns", "% Runnable"};
	const json_t *host;
	size_t i;

	for (i = 0; i < G_N_ELEMENTS(rates); i++)
		if (g_str_equal(get_string(list, "sort"), rates[i][0]))
			table = (struct host_table){canvas, rates[i][1], rates[i][2]};
	json_array_foreach(json_object_get(list, "hosts"), i, host)
		table.has_stalls |= get_integer(host, "longest_stall_ns") > 0;
	return table;
}

static void print_host_headings(const struct host_table *table)
{
	struct canvas *canvas = table->canvas;

	canvas_end_line(canvas);
	canvas_cell(canvas, STYLE_FAINT, RATE_WIDTH, "%% CPU");
	canvas_cell(canvas, STYLE_FAINT, WIDE_WIDTH, "%s", table->heading);
	canvas_cell(canvas, STYLE_FAINT, strlen("CPUs"), "CPUs");
	canvas_cell(canvas, STYLE_FAINT, RATE_WIDTH, "Covered");
	if (table->has_stalls)
		canvas_cell(canvas, STYLE_FAINT, WIDE_WIDTH, "Max stall");
	canvas_put(canvas, STYLE_FAINT, "Host");
	canvas_end_line(canvas);
}

static void print_host(const struct host_table *table, const json_t *host)
{
	struct canvas *canvas = table->canvas;
	double cpu = get_number(host, "cpu_percent"),
	       stall_ns = get_number(host, "longest_stall_ns");
	g_autofree char *covered = remark_coverage(host);
	g_autofree char *stall = stall_ns > 0 ? period_format_length(stall_ns) : g_strdup("-");

	canvas_cell(canvas, text_heat(cpu / MAX(get_number(host, "n_cpus"), 1)), RATE_WIDTH, "%.2f",
		    cpu);
	canvas_cell(canvas, STYLE_PLAIN, WIDE_WIDTH, "%.2f",
		    100 * get_number(host, table->key) / MAX(get_number(host, "covered_ns"), 1));
	canvas_cell(canvas, STYLE_PLAIN, strlen("CPUs"), "%lld", get_integer(host, "n_cpus"));
	canvas_cell(canvas, get_flag(host, "partial") ? STYLE_WARM : STYLE_PLAIN, RATE_WIDTH, "%s",
		    covered);
	if (table->has_stalls)
		canvas_cell(canvas, STYLE_PLAIN, WIDE_WIDTH, "%s", stall);
	canvas_put_cut(canvas, STYLE_STRONG, get_string(host, "name"), canvas_room(canvas, 0));
	canvas_end_line(canvas);
}

void render_hosts_text(const json_t *list, const struct render_options *options, FILE *out)
{
	const json_t *totals = json_object_get(list, "totals");
	const json_t *hosts = json_object_get(list, "hosts"), *host;
	json_int_t n_omitted = get_integer(totals, "n_hosts") - (json_int_t)json_array_size(hosts);
	struct canvas canvas = text_make_canvas(options, out);
	struct host_table table = lay_out_hosts(&canvas, list);
	g_autofree char *who = fleet_format_hosts(json_object_get(list, "fleet"));
	g_autofree char *typical = g_strdup_printf(
		"%.2f%% of one CPU on the median host, %.2f%% on the mean",
		get_number(totals, "median_cpu_percent"), get_number(totals, "cpu_percent"));
	size_t i;

	canvas_labelled(&canvas, "Fleet", LABEL_COLUMN, STYLE_STRONG, who);
	period_print(&canvas, json_object_get(list, "window"), LABEL_COLUMN);
	fleet_print_caveats(&canvas, list, LABEL_COLUMN);
	limits_print_pruning(&canvas, list, LABEL_COLUMN);
	canvas_labelled(&canvas, "Running", LABEL_COLUMN, STYLE_PLAIN, typical);
	print_host_headings(&table);
	json_array_foreach(hosts, i, host)
		print_host(&table, host);
	if (n_omitted > 0) {
		g_autofree char *count = text_format_count(n_omitted, "host", "hosts");

		canvas_printf(&canvas, STYLE_FAINT, "%s not shown; --top N|all lists more", count);
		canvas_end_line(&canvas);
	}
}

void render_hosts_csv(const json_t *list, const struct render_options *options G_GNUC_UNUSED,
		      FILE *out)
{
	static const char *const columns[] = {
		"name",	       "cpu_percent", "running_ns", "runnable_ns",	"blocked_ns",
		"spinning_ns", "waiting_ns",  "samples",    "n_cpus",		"covered_ns",
		"partial",     "since",	      "until",	    "longest_stall_ns", NULL,
	};
	const json_t *host;
	size_t i;

	csv_print_headings(out, "rank", columns);
	json_array_foreach(json_object_get(list, "hosts"), i, host) {
		fprintf(out, "%zu", i + 1);
		csv_end_record(out, host, columns);
	}
}
