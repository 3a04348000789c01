/*
 * Any command may come to run Node, so its flags go in NODE_OPTIONS. That also keeps them out of
 * process.execArgv. --logfile is not allowed there, so V8 makes a log for each isolate as well.
 */
#include "client/cli/errors.h"
#include "client/runtimes/runtime.h"

#include <string.h>

/* Node takes either spelling. This one tells our flag from the same one of the user's. */
#define MAP_FLAG "--perf_basic_prof"
#define INTERPRETER_FLAG "--interpreted-frames-native-stack"
#define MARK_VARIABLE "PROFCTL_RUN"

bool node_is_program(const char *path)
{
	const char *name = runtime_program_name(path);

	return g_str_equal(name, "node") || g_str_equal(name, "nodejs");
}

/* Node exits on a flag that it does not allow in NODE_OPTIONS, even with --version. */
static bool node_allows(const char *program, const char *flags)
{
	g_auto(GStrv) environment = g_environ_setenv(g_get_environ(), "NODE_OPTIONS", flags, true);

	return runtime_accepts((const char *[]){program, "--version", NULL}, environment);
}

void node_prepare(struct launch *launch)
{
	bool is_node = node_is_program(launch->argv[0]);
	const char *program = is_node ? launch->argv[0] : "node";
	const char *own = g_environ_getenv(launch->environment, "NODE_OPTIONS") ?: "";
	const char *flags = MAP_FLAG " " INTERPRETER_FLAG;

	/* V8's own profiler is at work; with our flags as well, Node 18 has been seen to hang. */
	if (g_strv_contains((const char *const *)launch->argv, "--prof") ||
	    runtime_words_mention(launch->argv, " --prof "))
		return;
	/* Without a JIT compiler V8 cannot give each interpreted function its own entry code. */
	if (strstr(own, "--jitless") || runtime_words_mention(launch->argv, "--jitless") ||
	    !node_allows(program, flags)) {
		flags = MAP_FLAG;
		if (!node_allows(program, flags)) {
			if (is_node)
				notice("%s refuses --perf-basic-prof in NODE_OPTIONS, so its "
				       "JavaScript will have no names",
				       program);
			return;
		}
	}

	/* Later flags win, and those are the user's. */
	g_autofree char *options = g_strconcat(flags, *own ? " " : "", own, NULL);
	g_autofree char *run = g_uuid_string_random();

	launch->environment = g_environ_setenv(launch->environment, "NODE_OPTIONS", options, true);
	launch->environment = g_environ_setenv(launch->environment, MARK_VARIABLE, run, true);
	launch->mark = g_strconcat(MARK_VARIABLE "=", run, NULL);
}

/* A script's own --log-level looks the same, and then an idle log stays: the lesser harm. */
static bool has_log_flag(const char *arguments)
{
	return strstr(arguments, " --prof ") || strstr(arguments, " --prof-") ||
	       strstr(arguments, " --prof_") || strstr(arguments, " --log ") ||
	       strstr(arguments, " --log-") || strstr(arguments, " --log_");
}

/* A title takes the place of the arguments, padded with NULs, and they may have asked for a log. */
static bool is_retitled(const char *arguments)
{
	return g_str_has_suffix(arguments, "  ") ||
	       !memmem(arguments, strcspn(arguments, " "), "node", strlen("node"));
}

struct node_leftovers node_judge_leftovers(const char *arguments, const char *options)
{
	const char *ours = strstr(options, MAP_FLAG);

	if (!ours)
		return (struct node_leftovers){0};

	bool wants_map = strstr(options, "--perf-basic-prof") ||
			 strstr(ours + strlen(MAP_FLAG), MAP_FLAG) ||
			 strstr(arguments, " --perf-basic-prof") || strstr(arguments, " " MAP_FLAG);
	bool wants_logs = wants_map || strstr(options, "--perf-prof") ||
			  strstr(options, "--perf_prof") || strstr(arguments, " --perf-prof") ||
			  strstr(arguments, " --perf_prof") || has_log_flag(arguments) ||
			  is_retitled(arguments);

	return (struct node_leftovers){.map = !wants_map, .logs = !wants_logs};
}
