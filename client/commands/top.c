#include "client/cli/errors.h"
#include "client/commands/commands.h"
#include "client/output/terminal.h"
#include "client/top/session.h"

#include <unistd.h>

static const struct option_group *const groups[] = {
	&source_who_options, &source_when_options, &source_file_options, &common_options, NULL,
};

static bool top_run(const struct arguments *arguments, GError **error)
{
	g_autoptr(source_t) source = source_new_or_all(arguments, error);

	if (!source)
		return false;
	if (arguments_get(arguments, "output"))
		return fail_usage(error, "top writes no file; use profctl ps --output");
	if (!terminal_is_capable(STDOUT_FILENO))
		return fail_usage(error, "top needs a terminal, and %s; use profctl ps for a list",
				  isatty(STDOUT_FILENO) ? "$TERM names none with a full screen"
							: "standard output is none");
	return top_session_run(source, error);
}

const struct command top_command = {
	.name = "top",
	.summary = "processes, their threads and their functions: live, full screen",
	.usage =
		"Usage: profctl top [WHO] [WHEN] [OPTION...]\n"
		"\n"
		"Shows what is busy or stuck over a sliding window, here 5s unless --last says "
		"otherwise.\n"
		"Enter opens a process, a thread, a function and its callers; ? lists the keys.\n"
		"A past period, a file, a --duration or a command is browsed without refreshing.\n",
	.examples = "  profctl top\n"
		    "  profctl top --unit postgresql --last 30s\n"
		    "  profctl top --around 03:12\n"
		    "  profctl top --input incident.profd\n",
	.groups = groups,
	.run = top_run,
};
