#include "client/cli/errors.h"
#include "client/source/source.h"

#include <criterion/criterion.h>

static struct arguments *parse(const char *line, GError **error)
{
	static const struct option_group *const groups[] = {
		&source_who_options, &source_when_options, &source_file_options, NULL};
	g_auto(GStrv) words = g_strsplit(line, " ", -1);

	return arguments_parse(groups, words, error);
}

Test(source, options_become_a_selection)
{
	g_autoptr(arguments_t) arguments = parse(
		"--pid 7 --children --tid=8 --comm c --cmdline l --thread t --unit u --cgroup /g "
		"--container 0a --state running,waiting --last 5m",
		NULL);
	g_autoptr(source_t) source = source_new(arguments, NULL);
	const struct selection *selection = &source->selection;

	cr_expect(selection->pid == 7 && selection->children && selection->tid == 8);
	cr_expect_str_eq(selection->comm, "c");
	cr_expect_str_eq(selection->cmdline, "l");
	cr_expect_str_eq(selection->thread, "t");
	cr_expect_str_eq(selection->unit, "u");
	cr_expect_str_eq(selection->cgroup, "/g");
	cr_expect_str_eq(selection->container, "0a");
	cr_expect_eq(selection->states, 1 << STATE_RUNNING | 1 << STATE_WAITING);
	cr_expect_eq(selection->last_ns, UINT64_C(300000000000));
}

Test(source, what_follows_two_dashes_is_the_commands_own)
{
	g_autoptr(arguments_t) arguments = parse("--freq 500 -- ls --pid -- --help", NULL);
	g_autoptr(source_t) source = source_new(arguments, NULL);

	cr_expect_eq(source->frequency_hz, 500);
	cr_expect(g_strv_equal((const char *const *)source->command,
			       (const char *[]){"ls", "--pid", "--", "--help", NULL}));
}

Test(source, mistakes_are_usage_errors_that_name_the_option)
{
	static const struct {
		const char *line, *part;
	} cases[] = {
		{"--last 5m", "add --pid N"},
		{"--pid", "--pid"},
		{"--pid 0", "--pid"},
		{"--pid -1", "--pid"},
		{"--pid 1,2", "--pid"},
		{"--pid 4294967297", "--pid"},
		{"--pid 1 --pid 2", "more than once"},
		{"--comm=", "--comm"},
		{"--comm \xff", "--comm"},
		{"4711", "4711"},
		{"--all --since 03:12 --duration 1s", "--since and --duration"},
		{"--input f --around 03:12", "--around cannot cut"},
		{"--all --pid 1", "--all"},
		{"--all --children", "add --pid"},
		{"--all --freq 99", "add --duration"},
		{"--all --duration 1s --freq 10001", "--freq"},
		{"--all --duration 1s --last 1s", "--last"},
		{"--all --last soon", "--last"},
		{"--all --state asleep", "asleep"},
		{"--input f --duration 1s", "--input"},
		{"--input f --weight kg", "kg"},
		{"--pid 1 -- ls", "--pid"},
		{"--", "name the command"},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(GError) error = NULL;
		g_autoptr(arguments_t) arguments = parse(cases[i].line, &error);

		cr_assert(!arguments || !source_new(arguments, &error), "%s", cases[i].line);
		cr_expect_eq(error_exit_status(error), 2, "%s", cases[i].line);
		cr_expect_not_null(strstr(error->message, cases[i].part), "%s", error->message);
	}
}
