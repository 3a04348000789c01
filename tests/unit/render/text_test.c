#include "client/render/elide.h"
#include "tests/unit/render/rendering.h"

Test(text, the_documented_call_graph_comes_out_as_written)
{
	g_autoptr(profile_t) profile = profile_new();
	uint32_t thread = fixture_process(profile, 4711, "app");

	fixture_add(profile, thread, STATE_BLOCKED, 95,
		    "_start > main > libc.so.6`pthread_join > libc.so.6`futex_wait");
	fixture_add(profile, thread, STATE_RUNNING, 5, "_start > main");

	g_autofree char *text = render_plain(profile, "");

	expect_in(text, "\nCall Graph (Thread 4711@main)\n");
	expect_in(text,
		  "\nIndex  Run+Block    Run  Block  % of func  Name\n"
		  "                                   100.00      app::_start [2]\n"
		  "[3]        100.0    5.0   95.0       5.00  app::main [3]\n"
		  "                                    95.00      libc.so.6::pthread_join [5]\n");
	expect_in(text, "blocked 100% pthread_join from main\n");
	expect_in(text,
		  "Cutoff 0.1%, cumulative 100%, minimum 5. Runnable time counts as blocked.");
	expect_not_in(text, "Spinning");
	expect_not_in(text, "Waiting");
	expect_not_in(text, "\033");
}

Test(text, lock_columns_and_colours_appear_when_called_for)
{
	g_autoptr(profile_t) profile = fixture_random(1);
	g_autofree char *plain = render_plain(profile, "");
	g_autofree char *coloured =
		render(profile, "text", "", (struct render_options){.colour = true});
	g_autoptr(GRegex) codes = g_regex_new("\033\\[[0-9;]+m", 0, 0, NULL);
	g_autofree char *stripped = g_regex_replace_literal(codes, coloured, -1, 0, "", 0, NULL);

	expect_in(plain, "Blocked  Spinning");
	cr_assert_str_neq(coloured, plain);
	cr_assert_str_eq(stripped, plain);
}

static void expect_fit(struct profile *profile, unsigned int width)
{
	g_autofree char *word = g_strnfill(300, 'x');
	g_autofree char *stack =
		g_strdup_printf("%s`%s > ns::%s(int) > 漢字漢字漢字漢字%s", word, word, word, word);

	fixture_add(profile, fixture_thread(profile, 4194303, word), STATE_RUNNING, 900000, stack);

	g_autofree char *text =
		render(profile, "text", "", (struct render_options){.width = width});
	g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
	char **line = lines;

	while (*line && text_width(*line) <= width && !g_str_has_suffix(*line, " "))
		line++;
	cr_expect_null(*line, "at %u columns: \"%s\"", width, *line);
}

Test(text, no_line_is_wider_than_the_terminal)
{
	g_autoptr(profile_t) every_column = fixture_random(3);
	g_autoptr(profile_t) one_process = profile_new();

	fixture_process(one_process, 1, "app");
	expect_fit(every_column, 100);
	expect_fit(one_process, 80);
}

Test(text, long_names_lose_their_arguments_first)
{
	static const char name[] =
		"std::map<int, std::pair<long, long>>::operator<<(char const*) const";
	static const struct {
		size_t width;
		const char *expected;
	} cases[] = {
		{80, name},
		{60, "std::map<int, std::pair<...>>::operator<<(char const*) const"},
		{40, "std::map<...>::operator<<(...) const"},
		{24, "std::map::operator<<"},
		{18, "...::operator<<"},
		{10, "st...tor<<"},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *elided = elide_name(name, cases[i].width);

		cr_expect_str_eq(elided, cases[i].expected, "%s", elided);
	}
}

Test(text, an_anonymous_namespace_goes_with_its_colons)
{
	g_autofree char *elided = elide_name("node::(anonymous namespace)::Worker", 14);

	cr_expect_str_eq(elided, "node::Worker", "%s", elided);
}

Test(text, deep_paths_stay_short)
{
	g_autoptr(profile_t) profile = profile_new();
	uint32_t thread = fixture_process(profile, 1, "app");
	g_autoptr(GString) recursive = g_string_new("a > b > c > d > e > f");
	g_autoptr(GString) deep = g_string_new("root");

	for (int i = 0; i < 350; i++) {
		g_string_append(recursive, " > even > odd");
		g_string_append_printf(deep, " > f%d", i);
	}
	fixture_add(profile, thread, STATE_RUNNING, 3, recursive->str);
	fixture_add(profile, thread, STATE_RUNNING, 2, "a > b > c > d > e > f > other");
	fixture_add(profile, thread, STATE_RUNNING, 1, deep->str);
	g_string_truncate(recursive, recursive->len - 10 * strlen(" > even > odd"));
	fixture_add(profile, thread, STATE_RUNNING, 1, recursive->str);

	g_autofree char *text = render_plain(profile, "section=paths");

	expect_in(text, "... the 2 frames above, 349 more times\n");
	expect_in(text, "... the 2 frames above, 339 more times\n");
	expect_in(text, "... 5 more frames, as in path 1\n");
	expect_in(text, "... 321 frames, which --format json lists\n");
	expect_in(text, "app::root");
	expect_not_in(text, "Function Indexes");
}

Test(text, the_header_and_notes_say_what_to_do_next)
{
	g_autoptr(profile_t) profile = profile_new();
	struct profile_process process = {
		.pid = 7,
		.comm = "postgres",
		.unit = "postgresql.service",
		.container = "0123456789abcdef",
		.n_children = 1200,
		.children_running_ns = 5000 * MS,
	};
	struct profile_module module = {"app", "/srv/it's/app", "abcdef"};
	struct profile_function function = {
		"app+0x10", NULL, profile_intern_module(profile, &module), FUNCTION_NATIVE, true};
	struct profile_frame frame = {profile_intern_function(profile, &function)};
	uint32_t stack =
		profile_intern_stack(profile, STACK_EMPTY, profile_intern_frame(profile, &frame));

	profile_add_process(profile, &process);
	profile_add_entry(profile,
			  &(struct profile_entry){fixture_thread(profile, 7, "postgres"), stack,
						  STATE_RUNNING, NULL, 50, 500 * MS});
	profile_set_info(profile, &(struct profile_info){1000 * MS, 3000 * MS});

	g_autofree char *text = render_plain(profile, "");

	expect_in(text,
		  "postgres, PID 7, 1 thread, container 0123456789ab, unit postgresql.service\n");
	expect_in(text, "0.500s running (25.0% of one CPU)");
	expect_in(text, "1,200 child processes ran for 5.000s");
	expect_in(text, "profctl report --pid 7 --children\n");
	expect_in(text, "app lacks names for 100% of the running time (build ID abcdef)");
	expect_in(text, "/usr/lib/debug/.build-id/ab/cdef.debug");
	expect_not_in(text, "app::app+0x10");
}

Test(text, many_processes_share_one_summary)
{
	static const char *const commands[] = {"/usr/bin/db: checkpointer", "db: a", "db: b"};
	g_autoptr(profile_t) profile = profile_new();

	for (uint32_t i = 0; i < G_N_ELEMENTS(commands); i++) {
		profile_add_process(
			profile, &(struct profile_process){i + 1, 0, "db", .cmdline = commands[i]});
		fixture_add(profile, fixture_thread(profile, i + 1, "db"),
			    i ? STATE_BLOCKED : STATE_RUNNING, 10, "main");
	}

	g_autofree char *text = render_plain(profile, "brief=");
	g_autofree char *grouped = render_plain(profile, "group-by=comm");

	expect_in(text, "Profile  3 processes, 3 threads\n");
	expect_in(text, "  1  db: checkpointer ");
	expect_in(text, "  2  db (2 idle) ");
	expect_in(grouped, "\ndb (3 processes) ");
	expect_in(grouped, "\nFunction Summary (Command db)\n");
}

Test(text, counts_show_no_times)
{
	g_autoptr(profile_t) profile = profile_new();
	uint32_t thread = fixture_process(profile, 0, "app");

	profile_add_entry(profile, &(struct profile_entry){thread, fixture_stack(profile, "f"),
							   .samples = 3});
	profile_add_entry(profile, &(struct profile_entry){thread, fixture_stack(profile, "g"),
							   .samples = 1});
	profile_set_info(profile, &(struct profile_info){.counts_only = true});

	g_autofree char *text = render_plain(profile, "section=functions");

	expect_in(text, "  75.00    75.00        3  app::f\n");
	expect_not_in(text, "Running");
}

Test(text, an_empty_profile_says_so)
{
	g_autoptr(profile_t) profile = profile_new();
	g_autofree char *text = render_plain(profile, "");

	expect_in(text, "No thread spent time");
}
