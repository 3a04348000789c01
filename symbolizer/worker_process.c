#include "symbolizer/worker_process.h"

#include "symbolizer/error.h"
#include "symbolizer/protocol.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <stdatomic.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	EXIT_WAIT_MS = 500,
	MAX_UNREAPED = 64,
};

struct worker_process {
	GStrv argv;
	_Atomic pid_t pid;
	int pidfd;
	int socket;
	GArray *unreaped; /* pidfds of killed workers, which a hung file system can keep alive */
};

struct worker_process *worker_process_new(char *const *argv)
{
	struct worker_process *worker = g_new0(struct worker_process, 1);

	worker->argv = g_strdupv((char **)argv);
	worker->pidfd = -1;
	worker->socket = -1;
	worker->unreaped = g_array_new(false, false, sizeof(int));
	return worker;
}

void worker_process_free(struct worker_process *worker)
{
	if (!worker)
		return;
	worker_process_stop(worker);
	for (guint i = 0; i < worker->unreaped->len; i++)
		close(g_array_index(worker->unreaped, int, i));
	g_array_unref(worker->unreaped);
	g_strfreev(worker->argv);
	g_free(worker);
}

static void reap(struct worker_process *worker)
{
	for (guint i = worker->unreaped->len; i-- > 0;) {
		int pidfd = g_array_index(worker->unreaped, int, i);
		siginfo_t info = {0};

		if (waitid(P_PIDFD, pidfd, &info, WEXITED | WNOHANG) < 0 || info.si_pid ||
		    worker->unreaped->len > MAX_UNREAPED) {
			close(pidfd);
			g_array_remove_index_fast(worker->unreaped, i);
		}
	}
}

/* posix_spawn() runs none of our code in the child, which makes it safe beside other threads. */
static int spawn(char *const *argv, int socket, pid_t *pid)
{
	/* GLib's slice allocator never gives memory back. */
	char *const environment[] = {"G_SLICE=always-malloc", NULL};
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t signals;

	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, socket, WIRE_WORKER_FD);
	posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
	posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
	posix_spawn_file_actions_addclosefrom_np(&actions, WIRE_WORKER_FD + 1);
	posix_spawn_file_actions_addchdir_np(&actions, "/");
	posix_spawnattr_init(&attributes);
	sigemptyset(&signals);
	posix_spawnattr_setsigmask(&attributes, &signals);
	sigfillset(&signals);
	posix_spawnattr_setsigdefault(&attributes, &signals);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
						      POSIX_SPAWN_SETPGROUP);

	int status = posix_spawn(pid, argv[0], &actions, &attributes, argv, environment);

	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&actions);
	return status;
}

static bool fail_start(const struct worker_process *worker, int errnum, GError **error)
{
	return symbolizer_fail(error, SYMBOLIZER_ERROR_SYSTEM, "cannot start %s: %s",
			       worker->argv[0], g_strerror(errnum));
}

bool worker_process_start(struct worker_process *worker, GError **error)
{
	int sockets[2];
	pid_t pid;

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) < 0)
		return fail_start(worker, errno, error);

	int status = spawn(worker->argv, sockets[1], &pid);

	close(sockets[1]);
	if (status) {
		close(sockets[0]);
		return fail_start(worker, status, error);
	}
	worker->pidfd = pidfd_open(pid, 0);
	if (worker->pidfd < 0) {
		status = errno;
		close(sockets[0]); /* at which the worker, still idle, exits */
		waitpid(pid, NULL, 0);
		return fail_start(worker, status, error);
	}
	worker->socket = sockets[0];
	worker->pid = pid;
	return true;
}

void worker_process_stop(struct worker_process *worker)
{
	if (worker->socket >= 0) {
		struct pollfd exited = {worker->pidfd, POLLIN};

		close(worker->socket);
		pidfd_send_signal(worker->pidfd, SIGKILL, NULL, 0);
		poll(&exited, 1, EXIT_WAIT_MS);
		g_array_append_val(worker->unreaped, worker->pidfd);
		worker->socket = -1;
		worker->pidfd = -1;
		worker->pid = 0;
	}
	reap(worker);
}

int worker_process_socket(const struct worker_process *worker)
{
	return worker->socket;
}

bool worker_process_is_lost(const struct worker_process *worker)
{
	struct pollfd socket = {worker->socket, POLLIN};

	return poll(&socket, 1, 0) > 0;
}

pid_t worker_process_pid(const struct worker_process *worker)
{
	return worker->pid;
}
