#include "client/render/text.h"

#include "client/render/fleet.h"

#include <string.h>

/* Below this the tables' figures leave no room for names. */
#define MIN_WIDTH 80
#define MAX_WIDTH 200
#define MAX_TITLE_NAME_WIDTH 48
#define RUNNABLE_NOTE "Runnable time counts as blocked."

static const struct text_section {
	const char *name;
	const char *title;
	section_printer *print;
	const char *one; /* what its rows are */
	const char *many;
	bool sums_states; /* it has no column for each */
} text_sections[] = {
	{"modules", "Load Module Summary", text_print_modules, "module", "modules"},
	{"functions", "Function Summary", text_print_functions, "function", "functions"},
	{"details", "Function Details", text_print_details, "function", "functions"},
	{"locks", "Blocking Primitives", text_print_locks, "primitive", "primitives"},
	{"paths", "Hot Call Paths", text_print_paths, "path", "paths"},
	{"graph", "Call Graph", text_print_graph, "function", "functions"},
	{"index", "Function Indexes", text_print_index},
	{"top-down", "Top-Down Tree", text_print_top_down, "branch", "branches", true},
	{"bottom-up", "Bottom-Up Tree", text_print_bottom_up, "branch", "branches", true},
	{"flat", "Flat Profile", text_print_flat, "function", "functions", true},
	{"top", "Top Functions", text_print_top},
	{"entries", "Native Entry Points", text_print_entries, "function", "functions", true},
};

/* The words before the name in the titles of @row's sections. */
static char *format_kind(const struct page *page, const struct report_row *row)
{
	static const char *const kinds[][2] = {
		{"thread-name", "Threads named "},
		{"comm", "Command "},
		{"title", "Title "},
		{"unit", "Unit "},
		{"service", "Service "},
	};
	const char *grouping = get_string(page->options, "group_by");
	bool by_process = g_str_equal(grouping, "process");
	json_int_t id =
		by_process ? get_integer(row->process, "pid") : get_integer(row->thread, "tid");
	const char *kind = by_process ? "Process" : "Thread";

	for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
		if (g_str_equal(grouping, kinds[i][0]))
			return g_strdup(kinds[i][1]);
	}
	return id ? g_strdup_printf("%s %lld@", kind, id) : g_strdup_printf("%s ", kind);
}

static void put_subject(const struct page *page, const struct report_row *row)
{
	const char *grouping = get_string(page->options, "group_by");
	const char *routine = get_string(row->thread, "start_routine");
	bool by_thread = g_str_equal(grouping, "thread");
	bool by_routine = by_thread && *routine && get_integer(row->thread, "tid");
	json_int_t n_others = get_integer(row->thread, "n_threads") - 1;
	g_autofree char *kind = format_kind(page, row);

	if (g_str_equal(grouping, "all")) {
		canvas_put(page->canvas, STYLE_STRONG, "All threads");
		return;
	}
	canvas_put(page->canvas, STYLE_STRONG, kind);
	canvas_put_name(page->canvas, STYLE_STRONG,
			by_routine ? routine : get_string(row->thread, "name"),
			MIN(canvas_room(page->canvas, 20), MAX_TITLE_NAME_WIDTH));
	if (by_thread && n_others > 0)
		canvas_printf(page->canvas, STYLE_STRONG, " and %lld more", n_others);
}

static void print_banner(const struct page *page, const struct report_row *row)
{
	struct canvas *canvas = page->canvas;
	const char *comm = get_string(row->process, "comm");
	json_int_t pid = get_integer(row->process, "pid");
	g_autofree char *process = g_strdup_printf(" of %s, PID %lld", comm, pid);

	canvas_end_line(canvas);
	canvas_put(canvas, STYLE_FAINT, "==== ");
	put_subject(page, row);
	if (pid && get_integer(page->totals, "n_processes") > 1)
		canvas_put_cut(canvas, STYLE_STRONG, process, canvas_room(canvas, 2));
	canvas_skip(canvas, 1);

	g_autofree char *rule = g_strnfill(canvas_room(canvas, 0), '=');

	canvas_put(canvas, STYLE_FAINT, rule);
	canvas_end_line(canvas);
}

static void print_footer(const struct page *page, const struct text_section *section,
			 const json_t *thread)
{
	const json_t *cutoff =
		json_object_get(json_object_get(page->report, "cutoffs"), section->name);
	json_int_t n_omitted = get_integer(json_object_get(thread, "omitted_rows"), section->name);
	g_autoptr(GString) footer = g_string_new(NULL);

	if (!cutoff || (!n_omitted && json_array_size(json_object_get(thread, section->name)) == 0))
		return;
	g_string_printf(footer, "Cutoff %g%%, cumulative %g%%, minimum %lld",
			get_number(cutoff, "percent"), get_number(cutoff, "cumulative_percent"),
			get_integer(cutoff, "minimum_rows"));
	if (n_omitted) {
		g_autofree char *rows = text_format_count(n_omitted, section->one, section->many);

		g_string_append_printf(footer, ": %s not shown", rows);
	}
	g_string_append_c(footer, '.');
	if (page->has_times && !section->sums_states)
		g_string_append(footer, " " RUNNABLE_NOTE);
	else if (page->has_times && get_integer(thread, "running_ns") &&
		 get_integer(thread, "blocked_ns"))
		g_string_append(footer, " Blocked time counts too: see --state.");
	if (g_str_equal(get_string(page->options, "percent_of"), "process"))
		g_string_append(footer, " Percentages are of the process.");
	canvas_paragraph(page->canvas, STYLE_FAINT, footer->str);
}

static void print_sections(const struct page *page, const struct report_row *row)
{
	bool first = true;

	for (size_t i = 0; i < G_N_ELEMENTS(text_sections); i++) {
		const struct text_section *section = &text_sections[i];
		const json_t *rows = json_object_get(row->thread, section->name);

		if (!rows || !report_has_section(page->report, section->name))
			continue;
		/* Most threads have no locks or scripts: news only if nothing else was asked. */
		if (!first && json_array_size(rows) == 0 &&
		    (section->print == text_print_locks || section->print == text_print_entries))
			continue;
		if (first)
			print_banner(page, row);
		first = false;
		canvas_end_line(page->canvas);
		canvas_printf(page->canvas, STYLE_STRONG, "%s (", section->title);
		put_subject(page, row);
		canvas_put(page->canvas, STYLE_STRONG, ")");
		canvas_end_line(page->canvas);
		section->print(page, row->thread, rows);
		print_footer(page, section, row->thread);
	}
}

static void page_measure(struct page *page)
{
	const json_t *totals = page->totals;
	double total_ns = get_number(totals, "running_ns") + get_number(totals, "runnable_ns") +
			  get_number(totals, "blocked_ns");
	double duration_ns = get_number(json_object_get(page->report, "window"), "duration_ns");

	page->has_times = !get_flag(json_object_get(page->report, "quality"), "counts_only");
	page->has_samples = !page->has_times || get_integer(totals, "samples") > 0;
	page->decimals = (duration_ns > 0 ? duration_ns : total_ns) < 10e9 ? 3 : 2;

	g_autofree char *longest = text_format_seconds(page, total_ns);
	g_autofree char *samples = g_strdup_printf("%lld", get_integer(totals, "samples"));

	page->time_width = strlen(longest);
	page->samples_width = MAX(strlen(samples), strlen("Samples"));
}

struct canvas text_make_canvas(const struct render_options *options, FILE *out)
{
	return (struct canvas){
		.out = out,
		.colour = options->colour,
		.unicode = options->unicode,
		.width = options->width ? CLAMP(options->width, MIN_WIDTH, MAX_WIDTH)
					: RENDER_DEFAULT_WIDTH,
	};
}

void render_text(const json_t *report, const struct render_options *options, FILE *out)
{
	g_autoptr(source_cache_t) sources = source_cache_new();
	g_autoptr(GArray) rows = report_rows(report);
	struct canvas canvas = text_make_canvas(options, out);
	struct page page = {
		.canvas = &canvas,
		.report = report,
		.totals = json_object_get(report, "totals"),
		.options = json_object_get(report, "options"),
		.sources = sources,
	};

	page_measure(&page);
	text_print_header(&page);
	if (report_has_section(report, "findings"))
		text_print_findings(&page, !report_has_section(report, "threads"));
	text_print_children_note(&page);
	if (report_has_section(report, "threads")) {
		fleet_print_functions(&page);
		text_print_threads(&page, rows);
	}
	text_print_unnamed_notes(&page);
	text_print_timeline(&page);
	text_print_stalls(&page);
	for (guint i = 0; i < rows->len; i++)
		print_sections(&page, &g_array_index(rows, struct report_row, i));
}
