#include "client/runtimes/janitor.h"

#include "client/cli/errors.h"
#include "client/runtimes/leftovers.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/inotify.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define TICK_MS 100

struct janitor {
	pid_t pid;
	int lifeline_fd;
};

static void read_events(int inotify_fd, struct leftovers *leftovers)
{
	char buffer[4096] __attribute__((aligned(__alignof__(struct inotify_event))));
	ssize_t size = read(inotify_fd, buffer, sizeof(buffer));

	for (ssize_t at = 0; at < size;) {
		const struct inotify_event *event = (const void *)(buffer + at);

		if (event->len)
			leftovers_notice(leftovers, event->name);
		at += (ssize_t)(sizeof(*event) + event->len);
	}
}

/* profctl may have had threads, so from the fork on GLib is out of bounds. */
G_GNUC_NORETURN static void serve(int lifeline_fd, const char *mark, pid_t mapping_pid)
{
	struct leftovers leftovers;
	sigset_t all;

	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	setsid();
	dup2(lifeline_fd, STDIN_FILENO);
	closefrom(STDIN_FILENO + 1);
	leftovers_init(&leftovers, mark, mapping_pid);

	struct pollfd fds[] = {{STDIN_FILENO, POLLIN}, {inotify_init1(0), POLLIN}};
	int cause = 0;

	if (mark &&
	    (fds[1].fd < 0 || inotify_add_watch(fds[1].fd, PERF_MAP_DIRECTORY, IN_OPEN) < 0))
		cause = errno;
	send(STDIN_FILENO, &cause, sizeof(cause), MSG_NOSIGNAL);
	while (!fds[0].revents) {
		if (poll(fds, G_N_ELEMENTS(fds), leftovers.n_running ? TICK_MS : -1) < 0)
			continue;
		if (fds[1].revents)
			read_events(fds[1].fd, &leftovers);
		leftovers_follow(&leftovers);
	}
	leftovers_remove(&leftovers);
	_exit(0);
}

struct janitor *janitor_start(const char *mark, pid_t mapping_pid, GError **error)
{
	struct janitor janitor = {-1, -1};
	int ends[2], cause = 0;

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0) {
		janitor = (struct janitor){fork(), ends[0]};
		if (janitor.pid == 0)
			serve(ends[1], mark, mapping_pid);
		close(ends[1]);
	}
	if (janitor.pid < 0) {
		fail(error,
		     "cannot start a process: %s; check the limits on processes and open files",
		     g_strerror(errno));
		if (janitor.lifeline_fd >= 0)
			close(janitor.lifeline_fd);
		return NULL;
	}
	if (read(janitor.lifeline_fd, &cause, sizeof(cause)) > 0 && cause && cause != ENOENT)
		notice("cannot watch " PERF_MAP_DIRECTORY ": %s; if the command runs Node, its "
		       "perf-PID.map and isolate-*-v8.log files will stay",
		       g_strerror(cause));
	return g_memdup2(&janitor, sizeof(janitor));
}

void janitor_finish(struct janitor *janitor)
{
	if (!janitor)
		return;
	shutdown(janitor->lifeline_fd, SHUT_WR);
	TEMP_FAILURE_RETRY(waitpid(janitor->pid, NULL, 0));
	close(janitor->lifeline_fd);
	g_free(janitor);
}
