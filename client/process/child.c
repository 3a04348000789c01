#include "client/process/child.h"

#include "client/cli/errors.h"

#include <errno.h>
#include <poll.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define EXIT_NOT_RUN 127
#define GRACE_MS 2000

struct child {
	const char *name;
	pid_t pid;
	int pidfd;
	int gate_fd; /* a byte releases the child; it answers with an errno, or by closing on exec
		      */
};

G_GNUC_NORETURN static void wait_and_exec(int gate_fd, char *const *argv, char *const *environment)
{
	char go;

	if (read(gate_fd, &go, 1) == 1) {
		dup2(STDERR_FILENO, STDOUT_FILENO);
		execvpe(argv[0], argv, environment);

		int cause = errno;

		send(gate_fd, &cause, sizeof(cause), MSG_NOSIGNAL);
	}
	_exit(EXIT_NOT_RUN);
}

struct child *child_new(char *const *argv, char *const *environment, GError **error)
{
	g_autoptr(child_t) child = g_new(struct child, 1);
	int gate[2];

	*child = (struct child){.name = argv[0], .pid = -1, .pidfd = -1, .gate_fd = -1};
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, gate) == 0) {
		child->gate_fd = gate[0];
		child->pid = fork();
		if (child->pid == 0) {
			close(gate[0]);
			wait_and_exec(gate[1], argv, environment);
		}
		close(gate[1]);
	}
	if (child->pid > 0)
		child->pidfd = pidfd_open(child->pid, 0);
	if (child->pidfd < 0) {
		fail(error, "cannot start %s: %s; check the limits on processes and open files",
		     argv[0], g_strerror(errno));
		return NULL;
	}
	return g_steal_pointer(&child);
}

void child_free(struct child *child)
{
	if (!child)
		return;
	if (child->gate_fd >= 0) {
		close(child->gate_fd);
		if (child->pid > 0)
			waitpid(child->pid, NULL, 0);
	}
	if (child->pidfd >= 0)
		close(child->pidfd);
	g_free(child);
}

pid_t child_get_pid(const struct child *child)
{
	return child->pid;
}

int child_get_fd(const struct child *child)
{
	return child->pidfd;
}

void child_open_gate(const struct child *child)
{
	send(child->gate_fd, "", 1, MSG_NOSIGNAL);
}

bool child_confirm_exec(struct child *child, GError **error)
{
	int cause;

	if (read(child->gate_fd, &cause, sizeof(cause)) == sizeof(cause))
		return fail(error, "cannot run %s: %s; %s", child->name, g_strerror(cause),
			    cause == ENOENT ? "check its name and $PATH"
					    : "check that it is a program that you may run");
	close(child->gate_fd);
	child->gate_fd = -1;
	return true;
}

bool child_release(struct child *child, GError **error)
{
	child_open_gate(child);
	return child_confirm_exec(child, error);
}

void child_allow_to_end(const struct child *child)
{
	poll(&(struct pollfd){child->pidfd, POLLIN}, 1, GRACE_MS);
}

void child_report_end(const struct child *child)
{
	int status = 0;

	if (waitpid(child->pid, &status, WNOHANG) == 0)
		notice("%s is still running, as PID %d", child->name, child->pid);
	else if (WIFSIGNALED(status))
		notice("%s was ended by signal %d (%s)", child->name, WTERMSIG(status),
		       g_strsignal(WTERMSIG(status)));
	else if (WEXITSTATUS(status) != 0)
		notice("%s exited with status %d", child->name, WEXITSTATUS(status));
}
