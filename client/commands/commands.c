#include "client/commands/commands.h"

#include "client/cli/errors.h"
#include "client/completion/completion.h"
#include "client/output/output.h"
#include "daemon/server/protocol.h"

static const struct command *const commands[] = {&report_command, &stacks_command, &ps_command,
						 &top_command,	  &diff_command,   &calls_command,
						 &export_command, &status_command, &doctor_command,
						 &push_command,	  &serve_command};

static const struct option_row common_rows[] = {
	{"output", "FILE", "write to a file, which a failed run leaves as it was", 'o'},
	{"socket", "PATH",
	 "the daemon's (default $PROFD_SOCKET, then " PROTOCOL_DEFAULT_SOCKET ")"},
	{"help", NULL, "print this and exit", 'h'},
	{NULL},
};

const struct option_group common_options = {NULL, common_rows};

static const char first_steps[] =
	"To begin:\n"
	"  profctl                          this host's findings and busiest services, over 15 "
	"minutes\n"
	"  profctl report --pid 4711        where that process's last 60 s went, thread by thread\n"
	"  profctl stacks --pid 4711        why it is stuck: every thread at this instant\n"
	"  profctl report --all --brief     what this host is busy with\n"
	"  profctl ps --around 03:12        who was busy then, living or not\n"
	"  profctl diff --pid 4711          what changed since the minute before\n"
	"  profctl report -- gzip -k big    run a command, and profile it to its end\n"
	"\n"
	"\"profctl COMMAND --help\" lists a command's options, with examples.\n";

static const char background[] =
	"\n"
	"The daemon, profd, samples every thread all the time, running or not, so a report on the\n"
	"recent past is ready at once. Root and the group profd see every process; other users "
	"see\n"
	"their own. Where no daemon runs, root is given a private one, which samples afresh.\n"
	"\n"
	"Exit status: 0 done, 1 failed, 2 wrong usage, 3 nothing matched, 4 a --fail-on finding.\n";

static void print_overview(FILE *out)
{
	fputs("Usage: profctl COMMAND [OPTION...]\n"
	      "       profctl [--last TIME | --around T] [--format json] [--fail-on KINDS]\n"
	      "       profctl --help | --version\n"
	      "\n"
	      "Commands:\n",
	      out);
	for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
		fprintf(out, "  %-9s%s\n", commands[i]->name, commands[i]->summary);
	fprintf(out, "\n%s", first_steps);
}

enum page {
	PAGE_HELP,
	PAGE_VERSION,
};

/* @command may be NULL. */
static bool show(enum page page, const struct command *command, GError **error)
{
	g_autoptr(output_t) output = output_new(NULL, error);
	FILE *out = output_begin(output, false, error);

	if (!out)
		return false;
	if (page == PAGE_VERSION) {
		fputs("profctl " PROFD_VERSION "\n", out);
	} else if (command) {
		fputs(command->usage, out);
		option_groups_print(command->groups, out);
		fprintf(out, "\nExamples:\n%s", command->examples);
	} else {
		print_overview(out);
		fputs(background, out);
	}
	return output_finish(output, error);
}

static const struct command *find_command(const char *name, GError **error)
{
	g_autoptr(GString) names = g_string_new(NULL);

	for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
		if (g_str_equal(name, commands[i]->name))
			return commands[i];
		g_string_append_printf(names, "%s%s", i ? ", " : "", commands[i]->name);
	}
	if (*name == '-')
		fail_usage(error, "%s comes before any command; start with one of %s", name,
			   names->str);
	else
		fail_usage(error, "there is no command \"%s\"; use one of %s", name, names->str);
	return NULL;
}

static bool command_run(const struct command *command, char *const *words, GError **error)
{
	g_autoptr(GError) cause = NULL;
	g_autoptr(arguments_t) arguments = arguments_parse(command->groups, words, &cause);

	if (!arguments)
		return fail_usage(error, "%s; see profctl %s --help", cause->message,
				  command->name);
	if (arguments_get(arguments, "help"))
		return show(PAGE_HELP, command, error);
	return command->run(arguments, error);
}

/* @first is the first of @words after any --socket, or NULL. */
static bool overview_run(char *const *words, const char *first, GError **error)
{
	g_autoptr(GError) cause = NULL;
	g_autoptr(arguments_t) arguments = arguments_parse(overview_command.groups, words, &cause);

	if (arguments && !arguments_get_command(arguments))
		return arguments_get(arguments, "help") ? show(PAGE_HELP, NULL, error)
							: overview_command.run(arguments, error);
	/* Most likely a command was forgotten, or put last. */
	if (first)
		return find_command(first, error) != NULL;
	return fail_usage(error, "%s; see profctl --help",
			  cause ? cause->message : "a command is missing");
}

/* --socket may come before the command, so that an alias can hold it. */
static size_t count_leading_words(char *const *words)
{
	if (words[0] && g_str_has_prefix(words[0], "--socket="))
		return 1;
	return words[0] && words[1] && g_str_equal(words[0], "--socket") ? 2 : 0;
}

bool commands_dispatch(char **words, GError **error)
{
	static const char *const help_words[] = {"--help", "-h", "help", NULL};
	size_t n_leading = count_leading_words(words);
	const char *name = words[n_leading];

	if (!name)
		return overview_run(words, NULL, error);
	if (g_str_equal(name, "--version"))
		return show(PAGE_VERSION, NULL, error);
	if (g_str_equal(name, "--complete")) {
		completion_print(commands, G_N_ELEMENTS(commands), &overview_command,
				 words + n_leading + 1, stdout);
		return true;
	}

	bool help = g_strv_contains(help_words, name);

	if (help && !words[n_leading + 1])
		return show(PAGE_HELP, NULL, error);
	if (!help && *name == '-')
		return overview_run(words, name, error);

	const struct command *command = find_command(words[n_leading + help], error);

	if (!command)
		return false;
	if (help)
		return show(PAGE_HELP, command, error);
	memmove(words + 1, words, n_leading * sizeof(*words));
	return command_run(command, words + 1, error);
}
