#include "client/calls/node_script.h"

#include "client/cli/errors.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

char *node_script_write(GError **error)
{
	g_autofree char *name = g_build_filename(g_get_tmp_dir(), "profctl-XXXXXX.cjs", NULL);
	g_autofree char *path = g_canonicalize_filename(name, NULL);
	size_t size = strlen(node_preload_source);
	int fd = g_mkstemp(path);

	errno = fd < 0 ? errno : ENOSPC; /* a short write sets none */

	/* The program may start a worker after it has changed its user. */
	bool written = fd >= 0 && write(fd, node_preload_source, size) == (ssize_t)size &&
		       fchmod(fd, 0644) == 0;

	if (!written)
		fail(error, "cannot write a script for Node in %s: %s; set TMPDIR", g_get_tmp_dir(),
		     g_strerror(errno));
	if (fd >= 0)
		close(fd);
	if (fd >= 0 && !written)
		unlink(path);
	return written ? g_steal_pointer(&path) : NULL;
}

bool node_script_remove_after(const char *path, int pidfd, GError **error)
{
	pid_t pid = fork();

	if (pid < 0)
		return fail(error, "cannot start a helper: %s; check the limit on processes",
			    g_strerror(errno));
	if (pid > 0)
		return true;

	/* It holds nobody's pipe open, and outlasts the signals that end the other two. */
	setsid();
	(void)signal(SIGTERM, SIG_IGN);
	dup2(pidfd, STDIN_FILENO);
	closefrom(STDIN_FILENO + 1);
	TEMP_FAILURE_RETRY(poll(&(struct pollfd){STDIN_FILENO, POLLIN}, 1, -1));
	unlink(path);
	_exit(0);
}
