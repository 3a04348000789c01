#include "client/remote/private_daemon.h"

#include "client/cli/errors.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define START_TIMEOUT_US (INT64_C(30) * G_USEC_PER_SEC)
#define STOP_TIMEOUT_US (INT64_C(5) * G_USEC_PER_SEC)
#define POLL_INTERVAL_US 5000
#define MAX_TMPDIR_BYTES 70 /* leaves room in a socket's address for the rest */

struct private_daemon {
	pid_t pid; /* 0 once it has been reaped */
	char *directory;
	char *socket_path;
	int log_fd;
};

bool private_daemon_can_stand_in(const char *socket_path, bool needs_past, GError **error)
{
	if (needs_past)
		return fail(error,
			    "no daemon is listening on %s, and only the daemon knows the past; "
			    "start it with \"sudo systemctl start profd\"",
			    socket_path);
	if (geteuid() != 0)
		return fail(error,
			    "no daemon is listening on %s, and only root can sample without one; "
			    "use sudo, or start it with \"sudo systemctl start profd\"",
			    socket_path);
	return true;
}

static char *find_program(void)
{
	g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
	g_autofree char *directory = g_path_get_dirname(self ? self : "");

	return g_build_filename(directory, "profd", NULL);
}

static bool private_daemon_make_directory(struct private_daemon *daemon, GError **error)
{
	const char *parent = strlen(g_get_tmp_dir()) <= MAX_TMPDIR_BYTES ? g_get_tmp_dir() : "/tmp";
	g_autofree char *directory = g_build_filename(parent, "profctl-XXXXXX", NULL);

	if (!g_mkdtemp(directory))
		return fail(error, "cannot create a directory in %s: %s; set $TMPDIR to another",
			    parent, g_strerror(errno));
	daemon->socket_path = g_build_filename(directory, "profd.sock", NULL);
	daemon->directory = g_steal_pointer(&directory);
	return true;
}

static void private_daemon_remove_directory(struct private_daemon *daemon)
{
	g_autofree char *directory = g_steal_pointer(&daemon->directory);
	g_autoptr(GDir) listing = directory ? g_dir_open(directory, 0, NULL) : NULL;
	const char *name;

	if (!listing)
		return;
	while ((name = g_dir_read_name(listing))) {
		g_autofree char *path = g_build_filename(directory, name, NULL);

		unlink(path);
	}
	rmdir(directory);
}

/* In the child. SIGTERM stays blocked until profd is ready to clean up on it. */
static void tie_to_parent(void *parent)
{
	sigset_t held;

	sigemptyset(&held);
	sigaddset(&held, SIGTERM);
	sigprocmask(SIG_SETMASK, &held, NULL);
	setsid();
	prctl(PR_SET_PDEATHSIG, SIGTERM);
	if (getppid() != *(pid_t *)parent)
		raise(SIGTERM);
}

static bool private_daemon_spawn(struct private_daemon *daemon, GError **error)
{
	g_autofree char *program = find_program();
	const char *argv[] = {program,	     "--on-demand",	"--socket", daemon->socket_path,
			      "--state-dir", daemon->directory, NULL};
	/* Under systemd, this daemon must not speak for the unit that runs profctl. */
	g_auto(GStrv) environment = g_environ_unsetenv(g_get_environ(), "NOTIFY_SOCKET");
	g_autoptr(GError) cause = NULL;
	pid_t parent = getpid();

	daemon->log_fd = memfd_create("profd.log", MFD_CLOEXEC);
	if (!g_spawn_async_with_pipes_and_fds(
		    NULL, argv, (const char *const *)environment,
		    G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_STDOUT_TO_DEV_NULL, tie_to_parent, &parent,
		    -1, -1, daemon->log_fd, NULL, NULL, 0, &daemon->pid, NULL, NULL, NULL, &cause))
		return fail(error,
			    "no daemon is running, and %s cannot be run as a private one: %s; "
			    "install profd beside profctl",
			    program, cause->message);
	return true;
}

static bool private_daemon_has_ended(struct private_daemon *daemon)
{
	if (daemon->pid && waitpid(daemon->pid, NULL, WNOHANG) != 0)
		daemon->pid = 0;
	return daemon->pid == 0;
}

/* The last line of its log says why it ended, and what to do. */
static bool fail_ended(const struct private_daemon *daemon, GError **error)
{
	char tail[2048] = "";
	off_t start = MAX(lseek(daemon->log_fd, 0, SEEK_END) - (off_t)sizeof(tail) + 1, 0);

	if (pread(daemon->log_fd, tail, sizeof(tail) - 1, start) <= 0)
		return fail(error, "the private daemon died as it started; run profd to see why");

	const char *newline = strrchr(g_strchomp(tail), '\n');
	const char *line = newline ? newline + 1 : tail;

	return fail(error, "cannot start a private daemon: %s",
		    g_str_has_prefix(line, "profd: ") ? line + strlen("profd: ") : line);
}

static bool private_daemon_await_socket(struct private_daemon *daemon, GError **error)
{
	int64_t deadline_us = g_get_monotonic_time() + START_TIMEOUT_US;

	while (access(daemon->socket_path, F_OK) < 0) {
		if (private_daemon_has_ended(daemon))
			return fail_ended(daemon, error);
		if (g_get_monotonic_time() > deadline_us)
			return fail(
				error,
				"the private daemon did not start within %d s; run profd to see "
				"why",
				(int)(START_TIMEOUT_US / G_USEC_PER_SEC));
		g_usleep(POLL_INTERVAL_US);
	}
	return true;
}

static bool private_daemon_connect(const struct private_daemon *daemon, struct remote **remotes,
				   size_t count, GError **error)
{
	for (size_t i = 0; i < count; i++) {
		remotes[i] = remote_connect(daemon->socket_path, error);
		if (!remotes[i]) {
			while (i > 0)
				remote_free(g_steal_pointer(&remotes[--i]));
			return false;
		}
		remote_set_name(remotes[i], "the private daemon");
	}
	return true;
}

struct private_daemon *private_daemon_start(struct remote **remotes, size_t count, GError **error)
{
	struct private_daemon *daemon = g_new0(struct private_daemon, 1);

	daemon->log_fd = -1;
	if (!private_daemon_make_directory(daemon, error) || !private_daemon_spawn(daemon, error) ||
	    !private_daemon_await_socket(daemon, error) ||
	    !private_daemon_connect(daemon, remotes, count, error)) {
		private_daemon_free(daemon);
		return NULL;
	}
	/* From here on nothing is left behind, even if both programs are killed at once. */
	private_daemon_remove_directory(daemon);
	return daemon;
}

void private_daemon_free(struct private_daemon *daemon)
{
	if (!daemon)
		return;

	int64_t deadline_us = g_get_monotonic_time() + STOP_TIMEOUT_US;

	if (daemon->pid)
		kill(daemon->pid, SIGTERM);
	while (!private_daemon_has_ended(daemon)) {
		if (g_get_monotonic_time() > deadline_us) {
			kill(daemon->pid, SIGKILL);
			break;
		}
		g_usleep(POLL_INTERVAL_US);
	}
	private_daemon_remove_directory(daemon);
	if (daemon->log_fd >= 0)
		close(daemon->log_fd);
	g_free(daemon->socket_path);
	g_free(daemon);
}
