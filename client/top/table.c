#include "client/top/table.h"

#include "client/render/processes.h"
#include "client/render/text.h"

/* From here on, where a row runs says more than where it waits. */
#define BUSY_PERCENT 10.0

static void row_free(void *data)
{
	struct top_row *row = data;

	g_free(row->key);
	g_free(row->name);
	g_free(row->where);
	g_free(row);
}

static struct top_row *add_row(GPtrArray *rows, const json_t *times)
{
	struct top_row *row = g_new0(struct top_row, 1);

	row->position = rows->len;
	row->figures[FIGURE_RUNNING] = get_number(times, "running_ns");
	row->figures[FIGURE_RUNNABLE] = get_number(times, "runnable_ns");
	row->figures[FIGURE_BLOCKED] = get_number(times, "blocked_ns");
	row->figures[FIGURE_SAMPLES] = get_number(times, "samples");
	g_ptr_array_add(rows, row);
	return row;
}

const json_t *top_find_finding(const json_t *report, uint32_t pid, unsigned int *count)
{
	const json_t *first = NULL, *finding;
	size_t i;

	*count = 0;
	json_array_foreach(json_object_get(report, "findings"), i, finding) {
		if ((!pid || get_integer(finding, "pid") == pid) && (*count)++ == 0)
			first = finding;
	}
	return first;
}

static char *describe_activity(const struct top_row *row)
{
	const json_t *now = json_object_get(row->item, "stuck_now");
	const json_t *running = json_array_get(json_object_get(row->item, "running_in"), 0);
	const json_t *blocked = json_array_get(json_object_get(row->item, "blocked_in"), 0);
	bool busy = get_number(row->item, "cpu_percent") >= BUSY_PERCENT ||
		    row->figures[FIGURE_RUNNING] + row->figures[FIGURE_RUNNABLE] >=
			    row->figures[FIGURE_BLOCKED];

	if (now)
		return text_format_present(now);
	if (running && (busy || !blocked))
		return text_format_place(running, true);
	return blocked ? text_format_place(blocked, true) : g_strdup("");
}

static void prefix_where(struct top_row *row, const char *word)
{
	g_autofree char *rest = row->where;

	row->where = g_strconcat(word, *rest ? ": " : "", rest, NULL);
}

static void name_process(struct top_row *row, const json_t *report)
{
	json_int_t pid = get_integer(row->process, "pid");
	bool replaced = get_flag(row->process, "replaced");
	unsigned int count;
	const json_t *finding = top_find_finding(report, pid, &count);

	row->figures[FIGURE_ID] = (double)pid;
	row->key = g_strdup_printf("%lld %s%s", pid, get_string(row->process, "comm"),
				   replaced ? " replaced" : "");
	row->name = process_format_command(row->process);
	if (replaced) {
		prefix_where(row, "before exec");
	} else if (g_str_equal(get_string(finding, "severity"), "critical")) {
		row->alarming = true;
		prefix_where(row, get_string(finding, "kind"));
	}
}

static void name_thread(struct top_row *row, const json_t *totals)
{
	const json_t *latest = json_object_get(totals, "process");
	json_int_t tid = get_integer(row->item, "tid");
	const char *name = get_string(row->item, "name");

	row->figures[FIGURE_ID] = (double)tid;
	row->key = tid ? g_strdup_printf("%lld", tid) : g_strconcat("=", name, NULL);
	row->name = g_strdup(name);
	if (latest && !g_str_equal(get_string(latest, "comm"), get_string(row->process, "comm"))) {
		g_free(row->key);
		row->key = g_strdup_printf("%lld %s", tid, get_string(row->process, "comm"));
		prefix_where(row, "before exec");
	}
}

static void add_sum(GPtrArray *rows, const json_t *totals)
{
	double usage = 0;

	/* The report's own sum is over the whole period, and its threads' over their lives. */
	for (guint i = 0; i < rows->len; i++)
		usage += ((struct top_row *)rows->pdata[i])->figures[FIGURE_USAGE];

	struct top_row *sum = add_row(rows, totals);

	sum->is_sum = true;
	sum->key = g_strdup("all");
	sum->name = g_strdup("all threads");
	sum->where = g_strdup("");
	sum->figures[FIGURE_USAGE] = usage;
}

static void add_tasks(GPtrArray *rows, const json_t *report, enum top_level level)
{
	g_autoptr(GArray) ranked = report_rows(report);
	const json_t *totals = json_object_get(report, "totals");
	bool has_cpu = json_object_get(totals, "cpu_percent");

	for (guint i = 0; i < ranked->len; i++) {
		const struct report_row *from = &g_array_index(ranked, struct report_row, i);
		struct top_row *row = add_row(rows, from->thread);

		row->process = from->process;
		row->item = from->thread;
		row->figures[FIGURE_USAGE] =
			get_number(from->thread, has_cpu ? "cpu_percent" : "percent_of_report");
		row->alarming = json_object_get(from->thread, "stuck_now");
		row->exited = get_flag(from->process, "exited");
		row->where = describe_activity(row);
		if (level == LEVEL_PROCESSES)
			name_process(row, report);
		else
			name_thread(row, totals);
		if (row->exited)
			prefix_where(row, "exited");
		if (!*row->name) {
			g_free(row->name);
			row->name = g_strdup("[no name]");
		}
	}
	if (level == LEVEL_THREADS)
		add_sum(rows, totals);
}

const json_t *top_find_thread(const json_t *report, const struct top_question *question)
{
	g_autoptr(GArray) ranked = report_rows(report);

	for (guint i = 0; i < ranked->len; i++) {
		const json_t *thread = g_array_index(ranked, struct report_row, i).thread;

		if (!question->thread || question->tid ||
		    g_str_equal(question->thread, get_string(thread, "name")))
			return thread;
	}
	return NULL;
}

static char *function_key(const json_t *function)
{
	return g_strconcat(get_string(function, "module"), "::", get_string(function, "name"),
			   NULL);
}

bool top_function_is_root(const json_t *function)
{
	return get_integer(function, "index") == 1;
}

const json_t *top_find_function(const json_t *thread, const char *function)
{
	const json_t *node;
	size_t i;

	json_array_foreach(json_object_get(thread, "graph"), i, node) {
		g_autofree char *key = function_key(node);

		if (g_str_equal(key, function))
			return node;
	}
	return NULL;
}

/* @leaf is its row of the Function Summary, which it lacks if it has no time of its own. */
static struct top_row *add_function(GPtrArray *rows, const json_t *node, const json_t *leaf)
{
	struct top_row *row = add_row(rows, leaf);
	g_autofree char *remark = text_format_remark(leaf, get_flag(leaf, "inlined"), true);
	const char *module = get_string(node, "module");

	row->item = node;
	row->is_root = top_function_is_root(node);
	row->key = function_key(node);
	row->name = g_strdup(row->is_root ? "[start of the stack]" : get_string(node, "name"));
	row->where = g_strstrip(g_strjoin(" ", module, remark, NULL));
	row->figures[FIGURE_SELF] = get_number(leaf, "percent");
	row->figures[FIGURE_TOTAL] = get_number(node, "percent");
	return row;
}

static void add_functions(GPtrArray *rows, const json_t *thread, const char *callee)
{
	const json_t *graph = json_object_get(thread, "graph");
	g_autoptr(GHashTable) leaves = g_hash_table_new(NULL, NULL);
	json_t *item;
	size_t i;

	json_array_foreach(json_object_get(thread, "functions"), i, item)
		g_hash_table_insert(leaves, (void *)get_integer(item, "index"), item);

	const json_t *list =
		callee ? json_object_get(top_find_function(thread, callee), "callers") : graph;

	json_array_foreach(list, i, item) {
		json_int_t index = get_integer(item, "index");

		if (!callee && top_function_is_root(item))
			continue;

		/* With no cutoff, the graph has every function, in the order of their indexes. */
		struct top_row *row = add_function(rows, json_array_get(graph, index - 1),
						   g_hash_table_lookup(leaves, (void *)index));

		if (callee) {
			row->figures[FIGURE_SHARE] = get_number(item, "percent");
			row->figures[FIGURE_TIME] = get_number(item, "ns");
			row->figures[FIGURE_SAMPLES] = get_number(item, "samples");
		}
	}
}

GPtrArray *top_table_new(const json_t *report, const struct top_question *question,
			 const char *function)
{
	GPtrArray *rows = g_ptr_array_new_with_free_func(row_free);

	if (report && question->level >= LEVEL_FUNCTIONS)
		add_functions(rows, top_find_thread(report, question), function);
	else if (report)
		add_tasks(rows, report, question->level);
	return rows;
}

struct ordering {
	enum top_level level;
	enum top_order order;
};

static double measure(const struct top_row *row, const struct ordering *ordering)
{
	static const enum top_figure figures[N_ORDERS] = {
		[ORDER_RUNNING] = FIGURE_RUNNING, [ORDER_RUNNABLE] = FIGURE_RUNNABLE,
		[ORDER_BLOCKED] = FIGURE_BLOCKED, [ORDER_SELF] = FIGURE_SELF,
		[ORDER_TOTAL] = FIGURE_TOTAL,
	};

	if (ordering->order != ORDER_BUSY)
		return row->figures[figures[ordering->order]];
	if (ordering->level == LEVEL_FUNCTIONS)
		return row->figures[FIGURE_RUNNING] + row->figures[FIGURE_RUNNABLE];
	return 0; /* the report has the stuck first, and then the busy */
}

static int descending(double a, double b)
{
	return (a < b) - (a > b);
}

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct top_row *a = *(struct top_row *const *)left;
	const struct top_row *b = *(struct top_row *const *)right;
	const struct ordering *ordering = context;
	int order = b->is_sum - a->is_sum;

	if (!order && ordering->order == ORDER_NAME)
		order = g_ascii_strcasecmp(a->name, b->name);
	else if (!order)
		order = descending(measure(a, ordering), measure(b, ordering));
	if (!order && ordering->level == LEVEL_FUNCTIONS)
		order = descending(a->figures[FIGURE_SELF], b->figures[FIGURE_SELF]);
	return order ? order : descending(b->position, a->position);
}

void top_table_sort(GPtrArray *rows, enum top_level level, enum top_order order)
{
	g_ptr_array_sort_with_data(rows, compare_rows, &(struct ordering){level, order});
}
