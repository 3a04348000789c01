/* The importers of Chrome traces, .cpuprofile and perf script, and what all importers share. */
#include "client/formats/gzip.h"
#include "client/formats/trace_events.h"

#include <criterion/criterion.h>
#include <string.h>

/* In these texts ' stands for ". */
#define MARK(ph, name, ts) "{'ph':'" ph "','name':'" name "','pid':1,'tid':2,'ts':" #ts "},\n"
#define X(name, ts, dur) \
	"{'ph':'X','name':'" name "','pid':1,'tid':2,'ts':" #ts ",'dur':" #dur "},\n"
#define NAMING "{'ph':'M','name':'thread_name','pid':1,'tid':2,'args':{'name':'t 1'}}"
#define EVENTS X("do work", 10, 30) MARK("B", "main", 0) MARK("E", "main", 100) NAMING
#define NODE(id, name, line, more)                                                       \
	"{'id':" #id ",'callFrame':{'functionName':'" name "','url':'file:///d/a b.js'," \
	"'lineNumber':" #line "}" more "},\n"
#define NODES                                                                                      \
	"{'nodes':[\n" NODE(2, "", 0, ",'children':[3]") NODE(                                     \
		3, "", 6,                                                                          \
		",'hitCount':3") "{'id':4,'callFrame':{'functionName':'(idle)'},'hitCount':1},\n"  \
				 "{'id':1,'callFrame':{'functionName':'(root)'},'children':[2,4]}" \
				 "],\n"                                                            \
				 "'startTime':1000,'endTime':1100"
#define PERF                                                                            \
	"# ========\n"                                                                  \
	"tmux: a 12     7/8     [001]  5.000001:      10000 cpu-clock:u: \n"            \
	"\tffffffff81000010 schedule+0x4 ([kernel.kallsyms])\n"                         \
	"\t            11d6 inner+0xc (inlined)\n"                                      \
	"\t            11d6 (anonymous namespace)::f(int, char)+0xc (/a b (deleted))\n" \
	"\t              10 [unknown] ([unknown])\n\n"
#define PERF_FOLDED \
	"tmux: a 12;[unknown];(anonymous namespace)::f(int, char);inner_[i];schedule_[k] 10\n"
#define ANONYMOUS "JavaScript;(anonymous:1)_[j];(anonymous:7)_[j]"

static const char *const clean_files[][2] = {
	{"t 1;main;do work 30\nt 1;main 70\n", "t 1;main 70\nt 1;main;do work 30\n"},
	{"[" EVENTS "]\n", "t 1;main 70\nt 1;main;do work 30\n"},
	{"{'a':[{}],'traceEvents':[" EVENTS "],'b':1}", "t 1;main 70\nt 1;main;do work 30\n"},
	{"{'traceEvents':[" EVENTS, "t 1;main 70\nt 1;main;do work 30\n"},
	{"[" EVENTS ",\n", "t 1;main 70\nt 1;main;do work 30\n"},
	{"[" EVENTS ",]", "t 1;main 70\nt 1;main;do work 30\n"},
	{NODES "}", ANONYMOUS " 75\nJavaScript;(idle);[blocked] 25\n"},
	{NODES ",'samples':[3,3,4],'timeDeltas':[10,50,-20]}",
	 ANONYMOUS " 70\nJavaScript;(idle);[blocked] 20\n"},
	{PERF, PERF_FOLDED},
};

static GBytes *quote(const char *text)
{
	return g_bytes_new_take(g_strdelimit(g_strdup(text), "'", '"'), strlen(text));
}

/* As folded stacks followed by any warning; or the error. */
static char *describe(GBytes *content)
{
	g_autoptr(GError) error = NULL;
	g_autofree char *warning = NULL;
	struct format_options options = {0};
	g_autoptr(profile_t) profile = profile_import(content, "in", &options, &warning, &error);
	char *text;
	size_t size;

	if (!profile)
		return g_strdup(error->message);

	FILE *out = open_memstream(&text, &size);

	cr_assert(exporter_find("folded", NULL)->write(profile, &options, out, NULL));
	fputs(warning ?: "", out);
	fclose(out);
	return text;
}

static void expect_bytes(GBytes *content, const char *expected)
{
	g_autofree char *result = describe(content);

	cr_expect_str_eq(result, expected, "got: %s\nnot: %s", result, expected);
	g_bytes_unref(content);
}

static void expect_error(const char *text, const char *part)
{
	g_autoptr(GBytes) content = quote(text);
	g_autofree char *result = describe(content);

	cr_expect(g_str_has_prefix(result, "in: ") && strstr(result, part), "%s", result);
}

static GBytes *compress_bytes(GBytes *plain)
{
	char *bytes;
	size_t size;
	FILE *out = open_memstream(&bytes, &size);

	gzip_write(plain, out);
	fclose(out);
	return g_bytes_new_take(bytes, size);
}

Test(import, files_as_people_save_them_read_like_clean_ones)
{
	for (size_t i = 0; i < G_N_ELEMENTS(clean_files); i++) {
		const char *expected = clean_files[i][1];
		g_autoptr(GBytes) clean = quote(clean_files[i][0]);
		g_autoptr(GString) text = g_string_new(g_bytes_get_data(clean, NULL));
		size_t size;
		char *wide = g_convert(text->str, -1, "UTF-16", "UTF-8", NULL, &size, NULL);

		expect_bytes(g_bytes_ref(clean), expected);
		expect_bytes(compress_bytes(clean), expected);
		expect_bytes(g_bytes_new_take(wide, size), expected);
		g_string_replace(text, "\n", "\r\n\r\n", 0);
		expect_bytes(quote(g_string_prepend(text, "\r\n")->str), expected);
		expect_bytes(quote(g_string_prepend(text, "\xef\xbb\xbf")->str), expected);
	}
}

Test(import, a_file_cut_anywhere_is_read_or_refused_by_name)
{
	for (size_t i = 0; i < G_N_ELEMENTS(clean_files); i++) {
		g_autoptr(GBytes) clean = quote(clean_files[i][0]);

		for (size_t size = 0; size < g_bytes_get_size(clean); size++) {
			g_autoptr(GBytes) cut = g_bytes_new(g_bytes_get_data(clean, NULL), size);
			g_autofree char *result = describe(cut);

			cr_expect(g_str_has_prefix(result, "in: ") || strchr(result, '\n'));
		}
	}
}

Test(import, damage_has_a_position_and_a_cause)
{
	expect_error("[" X("a", 0, 1) "{'ph':'X' 'ts':1}]", "line 2, column 14: '}' expected");
	expect_error("[" X("a", 0, 1) "{'ph':'B'}]", "line 2, column 1: this event's \"ts\"");
	expect_error("[" X("a", 1e300, 1), "line 1, column 2: this event's \"ts\"");
	expect_error("[" X("a", 0, 1) "]x", "line 2, column 2: expected the end of the file");
	expect_error("{'a':[1,\n2", "line 2, column 2: the JSON ends too soon");
	expect_error(NODES ",'samples':[3,x]}", "line 6, column 46: expected a number");
	expect_error(NODES ",'samples':[9]}", "node 9 is used but not defined");
	expect_error(NODES ",'samples':[3],'timeDeltas':[1,2]}", "1 samples but 2 timeDeltas");
	expect_error("{'nodes':[{'id':1,'callFrame':{},'children':[1]}]}", "its own ancestor");
	expect_error(PERF "oops\n", "line 8: it is neither");
	expect_error("{'a':1}", ".cpuprofile, Chrome trace JSON, node --prof logs, perf script "
				"text, folded stacks");
	expect_error("<html>\n",
		     "Chrome trace JSON, node --prof logs, perf script text, folded stacks");
	expect_error("[]", "it holds no samples");
}

Test(import, input_past_the_limits_is_refused)
{
	g_autofree char *deep = g_strnfill(1000000, '[');
	g_autofree char *filler = g_strnfill(JSON_MAX_VALUE_BYTES, 'a');
	g_autofree char *large = g_strconcat("[{'name':'", filler, "'}]", NULL);
	g_autofree char *long_line = g_strconcat(PERF, filler, NULL);

	expect_error(deep, "line 1, column 257: the JSON is nested more than 256 deep");
	expect_error(large, "line 1, column 2: this value is larger than 32 MiB");
	expect_error(long_line, "line 8: it is longer than 4 MiB");
}

Test(trace, complete_events_nest_in_any_order)
{
	expect_bytes(quote("[" X("c", 0, 2) X("d", 5, 5) X("<no frame>", 0, 4) X("a", 0, 10)),
		     "thread;a 3\nthread;a;c 2\nthread;a;d 5\n");
}

Test(trace, what_does_not_match_is_counted)
{
	expect_bytes(
		quote("[" MARK("E", "x", 0) MARK("B", "a", 1) X("b", 2, 5) X("c", 3, 9) "{'p"),
		"thread;a 6\nthread;a;b 1\nthread;a;b;c 4\n"
		"in: events cut off by the end of the file, left out: 1; calls that never end, "
		"closed with their caller or thread: 1; E events without a B, left out: 1; "
		"calls that outlast their caller, cut short: 1");
}

#define PAIR(name, ts, inner) MARK("B", name, ts) inner MARK("E", name, ts)

Test(trace, dart_samples_are_counted_without_their_isolate)
{
	expect_bytes(quote("[" PAIR("iso", 5, PAIR("a", 5, PAIR("b", 5, PAIR("c", 5, "")))) PAIR(
			     "iso", 5, PAIR("a", 5, "")) PAIR("iso", 9, PAIR("a", 9, ""))),
		     "iso;a 2\niso;a;b;c 1\n");
}

Test(perf, events_are_not_added_together)
{
	expect_bytes(
		quote("app 1 1.0: 7 page-faults: 10 f+0x1 (/app)\n" PERF), PERF_FOLDED
		"in: only cpu-clock:u is shown, not the samples of page-faults (1); perf script "
		"--per-event-dump writes a file for each event");
	expect_bytes(
		quote("app 1 1.0: 7 page-faults: 10 f+0x1 (/app)\n"),
		"app;f 7\nin: the numbers are counts of page-faults, estimated from 1 samples");
}
