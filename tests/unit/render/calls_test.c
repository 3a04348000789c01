#include "client/render/calls.h"
#include "client/render/elide.h"
#include "daemon/profile/duration.h"
#include "daemon/summary/calls/calls.h"
#include "tests/unit/render/rendering.h"

static json_t *summarize(const struct call_table *table, const char *sort, bool reverse,
			 uint32_t top)
{
	struct calls_options options = {
		.sort = calls_sort_key_find(sort, NULL), .reverse = reverse, .top = top};

	return calls_summarize(table, &options, NULL);
}

static char *show(const struct call_table *table, const char *format, uint32_t top)
{
	return render_document(render_format_find(format, NULL)->render_calls,
			       summarize(table, "sum", false, top), (struct render_options){0});
}

/* Takes @document. */
static void expect_names(json_t *document, const char *expected)
{
	g_autoptr(GString) names = g_string_new(NULL);
	const json_t *row;
	size_t i;

	json_array_foreach(json_object_get(document, "functions"), i, row)
		g_string_append(names, json_string_value(json_object_get(row, "name")));
	cr_expect_str_eq(names->str, expected, "%s, not %s, by %s", names->str, expected,
			 json_string_value(json_object_get(document, "sort")));
	json_decref(document);
}

static struct call_table *make_table(void)
{
	static const struct {
		const char *name;
		uint32_t id;
		uint64_t count, min, median, p90, p99, max, inclusive, exclusive;
	} rows[] = {
		{"a", 3, 10, 3, 11, 22, 31, 43, 200, 3},
		{"b", 1, 30, 2, 13, 21, 32, 41, 300, 1},
		{"c", 2, 20, 1, 12, 23, 33, 42, 100, 2},
	};
	struct call_table *table = call_table_new(CALLS_EXACT);

	for (size_t i = 0; i < G_N_ELEMENTS(rows); i++)
		call_table_add(table, &(struct call_row){.name = rows[i].name,
							 .module = "app",
							 .kind = "native",
							 .id = rows[i].id,
							 .count = rows[i].count,
							 .min_ns = rows[i].min,
							 .median_ns = rows[i].median,
							 .p90_ns = rows[i].p90,
							 .p99_ns = rows[i].p99,
							 .max_ns = rows[i].max,
							 .inclusive_ns = rows[i].inclusive,
							 .exclusive_ns = rows[i].exclusive});
	return table;
}

Test(calls, every_key_sorts_either_way_and_top_cuts_afterwards)
{
	static const char *const orders[][2] = {
		{"funcid", "bca"},    {"count", "bca"}, {"min", "abc"}, {"med", "bca"},
		{"90p", "cab"},	      {"99p", "cba"},	{"max", "acb"}, {"sum", "bac"},
		{"exclusive", "acb"}, {"func", "abc"},
	};
	g_autoptr(call_table) table = make_table();

	for (size_t i = 0; i < G_N_ELEMENTS(orders); i++) {
		g_autofree char *reversed = g_strreverse(g_strdup(orders[i][1]));

		expect_names(summarize(table, orders[i][0], false, 0), orders[i][1]);
		expect_names(summarize(table, orders[i][0], true, 0), reversed);
		reversed[1] = '\0';
		expect_names(summarize(table, orders[i][0], true, 1), reversed);
	}
}

Test(calls, globs_match_names_modules_and_names_without_parameters)
{
	g_autoptr(call_table) table = make_table();
	g_autoptr(GError) error = NULL;
	struct calls_options options = {.sort = calls_sort_key_find("func", NULL),
					.globs = (char *[]){"app::a", "other::b", "n::f", NULL}};

	call_table_add(table, &(struct call_row){.name = "n::f(int)", .count = 1});
	expect_names(calls_summarize(table, &options, NULL), "an::f(int)");
	options.globs = (char *[]){"z*", NULL};
	cr_expect_null(calls_summarize(table, &options, &error));
	cr_expect(g_error_matches(error, PROFILE_ERROR, PROFILE_ERROR_NO_MATCH));
}

Test(calls, totals_include_the_rows_that_top_cuts)
{
	g_autoptr(call_table) table = make_table();
	g_autofree char *text = show(table, "text", 2);

	expect_in(text, "1 more row not shown");
	expect_in(text, "   30  app   native  b\n   10  app   native  a\n"
			"   20  in the rows not shown\n   60  total\n");
	expect_in(text, " 6ns  total\n");
	cr_expect(g_str_has_suffix(text, "200ns  app   native  a\n"), "%s", text);
}

Test(calls, times_have_three_figures)
{
	static const struct {
		json_int_t ns;
		const char *text;
	} cases[] = {{0, "0ns"},
		     {999, "999ns"},
		     {1000, "1.00us"},
		     {9996, "10.0us"},
		     {999600, "1.00ms"},
		     {297 * NS_PER_S, "297s"},
		     {7200 * NS_PER_S, "7200s"}};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		json_auto_t *ns = json_integer(cases[i].ns);
		g_autofree char *text = calls_format_time(ns);

		cr_expect_str_eq(text, cases[i].text);
	}
}

Test(calls, estimates_are_marked_and_the_unknown_is_not_zero)
{
	g_autoptr(call_table) table = call_table_new(CALLS_ESTIMATED);

	call_table_add(table, &(struct call_row){.name = "hot",
						 .count = 2,
						 .inclusive_ns = 5000,
						 .exclusive_ns = 4000});
	call_table_add(table, &(struct call_row){.name = "unseen", .count = 1});

	g_autofree char *text = show(table, "text", 0);
	g_autofree char *json = show(table, "json", 0);
	g_autofree char *csv = show(table, "csv", 0);

	expect_in(text, "2    ~5.00us    ~4.00us  hot\n    1          -          -  unseen\n");
	expect_not_in(text, "Median");
	expect_in(json, "\"max_ns\":null,\"inclusive_ns\":null");
	expect_in(csv, "\n0,hot,2,,,,,,5000,4000,estimated,");
}

Test(calls, one_slow_call_in_a_million_shows_in_the_histogram)
{
	g_autoptr(call_table) table = call_table_new(CALLS_BUCKETED);
	uint64_t histogram[CALL_BUCKETS] = {[10] = 1000000, [12] = 1};

	call_table_add(table,
		       &(struct call_row){.name = "f", .count = 1000001, .histogram = histogram});
	call_table_add(table, &(struct call_row){.name = "idle"});

	g_autofree char *text = show(table, "text", 0);

	expect_in(text, "2.05us  4.10us          0\n4.10us  8.19us          1  #\n");
	expect_in(text, "No call finished:\n  idle\n");
}

Test(calls, all_that_is_missing_is_said_and_survives_the_socket)
{
	g_autoptr(call_table) sent = make_table();

	sent->duration_ns = 250;
	sent->unclosed = 1;
	sent->lost = 1200;
	sent->cost_per_call_ns = 2500;
	sent->ending = CALLS_END_TOO_DEAR;
	sent->ending_detail = "they took 31%";
	call_table_refuse(sent, "x", "app", "it is odd");
	call_table_refuse(sent, "y", NULL, "it is odd");
	call_table_note(sent, "a %s", "remark");

	json_auto_t *json = call_table_to_json(sent);
	g_autoptr(call_table) table = call_table_from_json(json, NULL);
	g_autofree char *text = show(table, "text", 0);

	expect_in(text, "for their cost: they took 31%");
	expect_in(text, "2.50us to each call, 3.15ms in all");
	expect_in(text, "1 call still open at the end; 1,200 calls lost");
	expect_in(text, "it is odd:\n  app::x, y\n");
	expect_in(text, "a remark");
	expect_in(text, "Times exceed the period");
	json_object_set_new(json_object_get(json, "trace"), "ending", json_integer(N_CALL_ENDINGS));
	cr_expect_null(call_table_from_json(json, NULL));
}

Test(calls, hostile_names_neither_steer_nor_overflow)
{
	g_autoptr(call_table) table = make_table();
	g_autofree char *tail = g_strnfill(3000, 'x');
	g_autofree char *name = g_strconcat("=1,\"\033[2J\n\xff", tail, NULL);

	table->per_thread = true;
	table->pid = 1;
	table->comm = call_table_intern(table, name);
	call_table_add(table, &(struct call_row){.name = name,
						 .file = name,
						 .kind = name,
						 .tid = 4194304,
						 .thread_name = name,
						 .count = 1000000000});
	call_table_add(table, &(struct call_row){.name = name, .count = 1});
	call_table_refuse(table, name, name, name);

	g_autofree char *text = show(table, "text", 0);
	g_autofree char *csv = show(table, "csv", 0);
	g_auto(GStrv) lines = g_strsplit(text, "\n", -1);

	expect_not_in(text, "\033");
	expect_not_in(csv, "\033");
	expect_in(csv, ",\"'=1,\"\"");
	for (char **line = lines; *line; line++)
		cr_expect_leq(text_width(*line), RENDER_DEFAULT_WIDTH, "%s", *line);
}
