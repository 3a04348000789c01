/*
 * The JVM announces every variable that it takes options from on the program's standard error, so
 * its flags go on the command line, and only a command that is "java" itself gets them.
 */
#include "client/cli/errors.h"
#include "client/runtimes/runtime.h"

#define POINTER_FLAG "-XX:+PreserveFramePointer"
#define UNLOCK_FLAG "-XX:+UnlockDiagnosticVMOptions"
#define MAP_OPTION "DumpPerfMapAtExit"

/* Later flags win, and those are the user's. */
static void insert_flags(struct launch *launch, const char *const *flags)
{
	g_autoptr(GStrvBuilder) words = g_strv_builder_new();

	g_strv_builder_add(words, launch->argv[0]);
	g_strv_builder_addv(words, (const char **)flags);
	g_strv_builder_addv(words, (const char **)launch->argv + 1);
	g_strfreev(launch->argv);
	launch->argv = g_strv_builder_end(words);
}

/* The user's variables stay out of the trial: they may load an agent, or start a log. */
static bool java_knows(const char *program, const char *flag)
{
	g_auto(GStrv) environment = g_get_environ();

	environment = g_environ_unsetenv(environment, "JAVA_TOOL_OPTIONS");
	environment = g_environ_unsetenv(environment, "JDK_JAVA_OPTIONS");
	environment = g_environ_unsetenv(environment, "_JAVA_OPTIONS");
	return runtime_accepts((const char *[]){program, UNLOCK_FLAG, flag, "-version", NULL},
			       environment);
}

void java_prepare(struct launch *launch)
{
	const char *program = launch->argv[0];

	if (!g_str_equal(runtime_program_name(program), "java"))
		return;
	if (java_knows(program, "-XX:-" MAP_OPTION)) {
		launch->maps_at_exit = !runtime_words_mention(launch->argv, MAP_OPTION) &&
				       !runtime_words_mention(launch->environment, MAP_OPTION);
		insert_flags(launch,
			     (const char *[]){POINTER_FLAG, UNLOCK_FLAG, "-XX:+" MAP_OPTION, NULL});
		return;
	}
	notice("%s cannot write a perf map, so its methods will have no names; OpenJDK 17 can",
	       program);
	if (java_knows(program, POINTER_FLAG))
		insert_flags(launch, (const char *[]){POINTER_FLAG, NULL});
}
