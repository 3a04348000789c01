/* A report as one table, whose first column says what each record is. */
#include "client/render/csv.h"
#include "client/render/document.h"

/* After the columns that say whose record it is, each holds the key of that name. */
static const char *const columns[] = {
	"index",	"module",      "name",	     "file",	   "line",	 "offset",
	"text",		"syscall",     "percent",    "samples",	   "running_ns", "runnable_ns",
	"blocked_ns",	"spinning_ns", "waiting_ns", "total_ns",   "self_ns",	 "ns",
	"frames",	"kind",	       "address",    "holder_tid", "state",	 "severity",
	"next_command", "since",
};

/* These follow only in a report with one of the sections that use them. */
static const char *const view_columns[] = {
	"depth", "self_samples", "total_samples", "self_percent", "total_percent", NULL,
};
static const char *const view_sections[] = {"top-down", "bottom-up", "flat", "top", "entries"};

struct sheet {
	FILE *out;
	const char *const *last_columns; /* up to a NULL */
};

/* An array of a thread or of one of its rows, and the records made from it. */
struct record_kind {
	const char *key;
	const struct record_kind *children[2];
	const char *section; /* the first column, if it is not @key */
};

static const struct record_kind instructions = {"instructions"};
static const struct record_kind lines = {"lines", {&instructions}};
static const struct record_kind callers = {"callers"};
static const struct record_kind callees = {"callees"};
static const struct record_kind waiters = {"paths", .section = "waiters"};
static const struct record_kind holders = {"holders"};

static const struct record_kind thread_sections[] = {
	{"modules"},
	{"functions"},
	{"details", {&lines}},
	{"locks", {&waiters, &holders}},
	{"paths"},
	{"graph", {&callers, &callees}},
	{"index"},
};

/* @function is the function or lock that @values stands under, or NULL. */
static void print_record(const struct sheet *sheet, const char *section,
			 const struct report_row *owner, const json_t *function,
			 const json_t *values)
{
	FILE *out = sheet->out;

	fputs(section, out);
	csv_put_value(out, json_object_get(owner->process, "pid"));
	csv_put_value(out, json_object_get(owner->process, "comm"));
	csv_put_value(out, json_object_get(owner->thread, "tid"));
	csv_put_value(out, json_object_get(owner->thread, "name"));
	csv_put_value(out, json_object_get(owner->thread, "start_routine"));
	csv_put_value(out, json_object_get(function, "label") ?: json_object_get(function, "name"));
	for (size_t i = 0; i < G_N_ELEMENTS(columns); i++) {
		bool is_holder =
			g_str_equal(section, holders.key) && g_str_equal(columns[i], "holder_tid");
		const json_t *value = json_object_get(values, is_holder ? "tid" : columns[i]);
		/* A thread's "index" is a section, not a number. */
		bool is_section = json_is_object(json_array_get(value, 0));

		csv_put_value(out, is_section ? NULL : value);
	}
	csv_end_record(out, values, sheet->last_columns);
}

static void print_records(const struct sheet *sheet, const struct record_kind *kind,
			  const struct report_row *owner, const json_t *function,
			  const json_t *parent)
{
	const json_t *row;
	size_t i;

	json_array_foreach(json_object_get(parent, kind->key), i, row) {
		print_record(sheet, kind->section ?: kind->key, owner, function, row);
		for (size_t j = 0; j < G_N_ELEMENTS(kind->children) && kind->children[j]; j++)
			print_records(sheet, kind->children[j], owner, function ?: row, row);
	}
}

/* A row's parent is the last one before it that is less deep. */
static void print_view(const struct sheet *sheet, const char *section,
		       const struct report_row *owner)
{
	g_autoptr(GPtrArray) above = g_ptr_array_new();
	json_t *row;
	size_t i;

	json_array_foreach(json_object_get(owner->thread, section), i, row) {
		json_int_t depth = CLAMP(get_integer(row, "depth"), 0, (json_int_t)above->len);

		print_record(sheet, section, owner, depth ? above->pdata[depth - 1] : NULL, row);
		g_ptr_array_set_size(above, (int)depth);
		g_ptr_array_add(above, row);
	}
}

/* A record for each run of buckets with one peak. */
static void print_peaks(const struct sheet *sheet, const json_t *timeline, const json_t *thread,
			const json_t *line)
{
	g_autoptr(GDateTime) start =
		g_date_time_new_from_iso8601(get_string(timeline, "since"), NULL);
	const json_t *peaks = json_object_get(line, "peaks");
	json_int_t bucket_us = get_integer(timeline, "bucket_ns") / 1000;

	for (size_t first = 0, end = 0; start && first < json_array_size(peaks); first = end) {
		json_t *peak = json_array_get(peaks, first);
		g_autoptr(GDateTime) time = g_date_time_add(start, bucket_us * (json_int_t)first);
		g_autofree char *since = g_date_time_format_iso8601(time);

		while (json_equal(peak, json_array_get(peaks, end)))
			end++;

		json_auto_t *values =
			json_pack("{ss ss sO sI}", "state", get_string(line, "state"), "since",
				  since, "percent", peak, "ns",
				  get_integer(timeline, "bucket_ns") * (json_int_t)(end - first));

		print_record(sheet, "timeline", &(struct report_row){thread, thread}, NULL, values);
	}
}

static void print_timeline(const struct sheet *sheet, const json_t *timeline)
{
	const json_t *thread, *line;
	size_t i, j;

	json_array_foreach(json_object_get(timeline, "threads"), i, thread) {
		json_array_foreach(json_object_get(thread, "states"), j, line)
			print_peaks(sheet, timeline, thread, line);
	}
}

/* A record for each stall. Its path is its group's, which no limit on threads leaves out. */
static void print_stall_group(const struct sheet *sheet, json_t *group, size_t index)
{
	json_t *lock = json_object_get(group, "lock"), *episode;
	size_t i;

	json_array_foreach(json_object_get(group, "episodes"), i, episode) {
		json_auto_t *owner = json_pack(
			"{sO* sO* sO* sO*}", "pid", json_object_get(episode, "pid"), "tid",
			json_object_get(episode, "tid"), "comm", json_object_get(group, "comm"),
			"name", json_object_get(episode, "name"));
		json_auto_t *values =
			json_pack("{sI sO* sO* sO* sO* sO*}", "index", (json_int_t)index, "since",
				  json_object_get(episode, "start"), "ns",
				  json_object_get(episode, "duration_ns"), "state",
				  json_object_get(episode, "state"), "frames",
				  json_object_get(group, "frames"), "text",
				  json_object_get(json_object_get(group, "child"), "command"));

		print_record(sheet, "stalls", &(struct report_row){owner, owner}, lock, values);
	}
}

static struct sheet start_sheet(const json_t *report, FILE *out)
{
	struct sheet sheet = {out, &view_columns[G_N_ELEMENTS(view_columns) - 1]};

	for (size_t i = 0; i < G_N_ELEMENTS(view_sections); i++) {
		if (report_has_section(report, view_sections[i]))
			sheet.last_columns = view_columns;
	}
	fputs("section,pid,comm,tid,thread,start_routine,parent", out);
	for (size_t i = 0; i < G_N_ELEMENTS(columns); i++)
		fprintf(out, ",%s", columns[i]);
	csv_print_headings(out, "", sheet.last_columns);
	return sheet;
}

void render_csv(const json_t *report, const struct render_options *options G_GNUC_UNUSED, FILE *out)
{
	g_autoptr(GArray) rows = report_rows(report);
	const json_t *findings = json_object_get(report, "findings");
	const json_t *stalls = json_object_get(json_object_get(report, "stalls"), "groups");
	struct sheet sheet = start_sheet(report, out);

	for (size_t i = 0; report_has_section(report, "findings") && i < json_array_size(findings);
	     i++) {
		const json_t *finding = json_array_get(findings, i);

		print_record(&sheet, "findings", &(struct report_row){finding, finding}, NULL,
			     finding);
	}
	for (guint i = 0; i < rows->len; i++) {
		const struct report_row *row = &g_array_index(rows, struct report_row, i);

		if (report_has_section(report, "threads"))
			print_record(&sheet, "threads", row, NULL, row->thread);
		for (size_t j = 0; j < G_N_ELEMENTS(thread_sections); j++) {
			if (report_has_section(report, thread_sections[j].key))
				print_records(&sheet, &thread_sections[j], row, NULL, row->thread);
		}
		for (size_t j = 0; j < G_N_ELEMENTS(view_sections); j++)
			print_view(&sheet, view_sections[j], row);
	}
	print_timeline(&sheet, json_object_get(report, "timeline"));
	for (size_t i = 0; report_has_section(report, "stalls") && i < json_array_size(stalls); i++)
		print_stall_group(&sheet, json_array_get(stalls, i), i);
}
