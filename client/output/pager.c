#include "client/output/pager.h"

#include <glib.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/wait.h>

#define DEFAULT_PAGER "less -FRX"

/* The shell would report a missing program only after the output had been given away. */
static bool is_worth_running(const char *command)
{
	g_auto(GStrv) words = NULL;

	if (!g_shell_parse_argv(command, NULL, &words, NULL) || g_str_equal(command, "cat"))
		return false;

	g_autofree char *path = g_find_program_in_path(words[0]);

	return path || strchr(words[0], '=');
}

int pager_start(pid_t *pid)
{
	const char *command = g_getenv("PAGER") ? g_getenv("PAGER") : DEFAULT_PAGER;
	/* On Ctrl-C, which pagers take to mean "stop searching", the shell must not leave first. */
	g_autofree char *script = g_strconcat("trap : INT QUIT; ", command, NULL);
	char *argv[] = {"/bin/sh", "-c", script, NULL};
	/* So that PAGER=less too shows colours, and leaves a short report on the screen. */
	g_auto(GStrv) environment = g_environ_setenv(g_get_environ(), "LESS", "FRX", false);
	int fd;

	if (!is_worth_running(command) ||
	    !g_spawn_async_with_pipes(NULL, argv, environment, G_SPAWN_DO_NOT_REAP_CHILD, NULL,
				      NULL, pid, &fd, NULL, NULL, NULL))
		return -1;
	signal(SIGINT, SIG_IGN);
	signal(SIGQUIT, SIG_IGN);
	return fd;
}

void pager_wait(pid_t pid)
{
	waitpid(pid, NULL, 0);
	signal(SIGINT, SIG_DFL);
	signal(SIGQUIT, SIG_DFL);
}
