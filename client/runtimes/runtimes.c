#include "client/runtimes/janitor.h"
#include "client/runtimes/runtime.h"

#include <string.h>
#include <unistd.h>

#define PROBE_SECONDS 5

static runtime_prepare *const runtimes[] = {node_prepare, java_prepare};

const char *runtime_program_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

bool runtime_words_mention(char *const *words, const char *part)
{
	for (; *words; words++) {
		if (strstr(*words, part))
			return true;
	}
	return false;
}

/* An alarm outlives exec, so a wrapper that hangs cannot hold up the user's command for good. */
static void limit_time(void *data G_GNUC_UNUSED)
{
	alarm(PROBE_SECONDS);
}

bool runtime_accepts(const char *const *argv, char **environment)
{
	GSpawnFlags flags =
		G_SPAWN_SEARCH_PATH | G_SPAWN_STDOUT_TO_DEV_NULL | G_SPAWN_STDERR_TO_DEV_NULL;
	int status;

	return !g_spawn_sync(NULL, (char **)argv, environment, flags, limit_time, NULL, NULL, NULL,
			     &status, NULL) ||
	       status == 0;
}

struct launch *launch_new(char *const *command, bool as_typed)
{
	struct launch *launch = g_new0(struct launch, 1);

	launch->argv = g_strdupv((char **)command);
	launch->environment = g_get_environ();
	for (size_t i = 0; !as_typed && i < G_N_ELEMENTS(runtimes); i++)
		runtimes[i](launch);
	return launch;
}

bool launch_watch(struct launch *launch, pid_t pid, GError **error)
{
	if (!launch->mark && !launch->maps_at_exit)
		return true;
	launch->janitor = janitor_start(launch->mark, launch->maps_at_exit ? pid : 0, error);
	return launch->janitor != NULL;
}

void launch_free(struct launch *launch)
{
	if (!launch)
		return;
	janitor_finish(launch->janitor);
	g_strfreev(launch->argv);
	g_strfreev(launch->environment);
	g_free(launch->mark);
	g_free(launch);
}
