#include "daemon/config.h"

#include <criterion/criterion.h>

static struct config *parse(const char *text, GError **error)
{
	return config_parse(text, strlen(text), "test.conf", error);
}

Test(config, reads_every_setting)
{
	g_autoptr(config_t) config = parse("# comment\n"
					   "\n"
					   "frequency=49\r\n"
					   "  sweep_frequency = 5  # lower\n"
					   "timeline_memory = 2G\n"
					   "record_command_lines = no\n"
					   "debug_dirs = /a \t /b\n"
					   "debuginfod_urls = https://example.org/#a\n"
					   "debuginfod_cache_size = 4096\n"
					   "debuginfod_timeout = 7\n"
					   "group = root\n"
					   "client_timeout = 3",
					   NULL);

	cr_assert_not_null(config);
	cr_expect_eq(config->frequency_hz, 49);
	cr_expect_eq(config->sweep_hz, 5);
	cr_expect_eq(config->timeline_bytes, (size_t)2 << 30);
	cr_expect_not(config->record_command_lines);
	cr_expect(g_strv_equal((const char *const *)config->debug_dirs,
			       (const char *[]){"/a", "/b", NULL}));
	cr_expect_str_eq(config->debuginfod_urls[0], "https://example.org/#a");
	cr_expect_eq(config->debuginfod_cache_bytes, 4096);
	cr_expect_eq(config->debuginfod_timeout_s, 7);
	cr_expect_eq(config->group, 0);
	cr_expect_eq(config->client_timeout_s, 3);
}

Test(config, budgets_take_a_figure_or_off)
{
	static const char *const bad[] = {"cpu_budget = 0",	"cpu_budget = 101%",
					  "cpu_budget = nan",	"cpu_budget = 1,5%",
					  "memory_budget = 10", "budget_window = 0s"};
	g_autoptr(config_t) set = parse("cpu_budget = 0.25%\nmemory_budget = 1G", NULL);
	g_autoptr(config_t) off = parse("cpu_budget = off\nmemory_budget = off", NULL);

	cr_expect(set->budgets.cpu_percent == 0.25 && set->budgets.memory_bytes == 1 << 30);
	cr_expect(off->budgets.cpu_percent == 0 && off->budgets.memory_bytes == 0);
	for (size_t i = 0; i < G_N_ELEMENTS(bad); i++)
		cr_expect_null(parse(bad[i], NULL), "%s", bad[i]);
}

Test(config, an_empty_list_turns_fetching_off_again)
{
	g_autoptr(config_t) config = parse("debuginfod_urls = file:///a\ndebuginfod_urls =", NULL);

	cr_expect_null(config->debuginfod_urls);
}

Test(config, a_bad_line_is_reported_with_its_number)
{
	static const char *const lines[] = {
		"frequency",
		"frequency = 0",
		"frequency = 10001",
		"frequency = 99 Hz",
		"frequncy = 99",
		"= 99",
		"timeline_memory =",
		"timeline_memory = 64",
		"timeline_memory = -1M",
		"timeline_memory = 64MM",
		"timeline_memory = 17179869185G",
		"record_command_lines = perhaps",
		"debug_dirs = /a relative",
		"debuginfod_urls = example.org",
		"group = no such group",
		"\033[2J = 1",
	};

	for (size_t i = 0; i < G_N_ELEMENTS(lines); i++) {
		g_autofree char *text = g_strdup_printf("# one\n\n%s\nfrequency = 1\n", lines[i]);
		g_autoptr(GError) error = NULL;

		cr_assert_null(parse(text, &error), "%s", lines[i]);
		cr_expect(g_str_has_prefix(error->message, "test.conf:3: "), "%s", error->message);
		cr_expect_null(strpbrk(error->message, "\n\033"));
	}
}

Test(config, a_file_that_was_named_must_be_readable_text)
{
	cr_expect_null(config_load("/nonexistent/profd.conf", NULL));
	cr_expect_null(config_load("/", NULL));
	cr_expect_null(config_load("/dev/zero", NULL));
}

Test(config, the_shipped_file_shows_the_defaults)
{
	g_autoptr(GRegex) mark = g_regex_new("^#(?!group)(?=\\w)", G_REGEX_MULTILINE, 0, NULL);
	g_autoptr(config_t) defaults = config_new();
	g_autofree char *shipped = NULL;

	cr_assert(g_file_get_contents(SOURCE_DIR "/systemd/profd.conf", &shipped, NULL, NULL));

	g_autofree char *text = g_regex_replace_literal(mark, shipped, -1, 0, "", 0, NULL);
	g_autoptr(config_t) config = parse(text, NULL);

	cr_assert_not_null(config);
	cr_expect_str_eq(config->debug_dirs[0], "/usr/lib/debug");
	cr_expect_null(config->debuginfod_urls);
	cr_expect_eq(config->frequency_hz, defaults->frequency_hz);
	cr_expect_eq(config->sweep_hz, defaults->sweep_hz);
	cr_expect_eq(config->timeline_bytes, defaults->timeline_bytes);
	cr_expect_eq(config->record_command_lines, defaults->record_command_lines);
	cr_expect_eq(config->debuginfod_cache_bytes, defaults->debuginfod_cache_bytes);
	cr_expect_eq(config->debuginfod_timeout_s, defaults->debuginfod_timeout_s);
	cr_expect_eq(config->tracing, defaults->tracing);
	cr_expect_eq(config->max_traces, defaults->max_traces);
	cr_expect_eq(config->trace_max_functions, defaults->trace_max_functions);
	cr_expect_eq(config->trace_max_cost_percent, defaults->trace_max_cost_percent);
	cr_expect_eq(config->client_timeout_s, defaults->client_timeout_s);
}

Test(config, rules_add_up_and_know_their_lines)
{
	g_autoptr(config_t) config =
		parse("\xef\xbb\xbf"
		      "exclude_units = a b # c\r\n\r\ninclude_users =\t0\r\nexclude_units =",
		      NULL);

	cr_assert_not_null(config);
	cr_assert_eq(filter_rules_count(config->filter_rules), 3);
	cr_expect_str_eq(filter_rules_describe(config->filter_rules, 1),
			 "exclude_units = b (test.conf:1)");
	cr_expect_str_eq(filter_rules_describe(config->filter_rules, 2),
			 "include_users = 0 (test.conf:3)");
}

Test(config, pins_add_up_to_a_limit)
{
	static const char *const bad[] = {"",	     "web",	 "99",	  "web 0",
					  "web 200", "web db 9", "/a/b 9"};
	g_autoptr(config_t) config = config_new();

	for (size_t i = 0; i < G_N_ELEMENTS(bad); i++)
		cr_expect_not(config_set(config, "pin_sweep", bad[i], NULL), "%s", bad[i]);
	for (size_t i = 0; i < 16; i++)
		cr_assert(config_set(config, "pin_sweep", "web-* \t199", NULL));
	cr_expect_not(config_set(config, "pin_sweep", "db 9", NULL));
	cr_expect_eq(g_strv_length(config->pins), 16);
}
