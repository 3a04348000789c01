#include "client/output/output.h"

#include "client/cli/errors.h"
#include "client/output/pager.h"
#include "client/output/terminal.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

/* What a pipe holds. Each write wakes its reader, which on a busy host takes our CPU. */
#define BUFFER_BYTES (64 << 10)

struct output {
	char *path;	  /* as given; NULL for stdout */
	char *final_path; /* of the file to be replaced; NULL when writing in place */
	char *draft_path;
	pid_t pager_pid;
	int fd;
	FILE *stream;
	char *buffer;
	int write_errno; /* of the first failure, which stdio would not keep */
};

static bool output_fail(const struct output *output, int cause, GError **error)
{
	return fail(error, "cannot write %s: %s; %s",
		    output->path ? output->path : "to standard output", g_strerror(cause),
		    cause == ENOSPC || cause == EDQUOT
			    ? "free some space, or write elsewhere with -o"
			    : "write elsewhere with -o");
}

/* Such a name can stand for a descriptor, and whoever holds that would not see a new file. */
static bool may_name_descriptor(const char *path)
{
	return g_str_has_prefix(path, "/dev/std") || g_str_has_prefix(path, "/dev/fd/") ||
	       g_str_has_prefix(path, "/proc/");
}

/* Returns 0, or the errno that writing would meet. */
static int output_examine(struct output *output)
{
	struct stat status;
	bool exists = stat(output->path, &status) == 0;

	if (exists && S_ISDIR(status.st_mode))
		return EISDIR;
	if (exists ? access(output->path, W_OK) < 0 : errno != ENOENT)
		return errno;
	if (exists && (!S_ISREG(status.st_mode) || may_name_descriptor(output->path)))
		return 0;

	output->final_path = exists ? realpath(output->path, NULL) : g_strdup(output->path);
	if (!output->final_path)
		return errno;

	g_autofree char *directory = g_path_get_dirname(output->final_path);

	return access(directory, W_OK | X_OK) < 0 ? errno : 0;
}

struct output *output_new(const char *path, GError **error)
{
	g_autoptr(output_t) output = g_new0(struct output, 1);

	output->fd = -1;
	if (!path || g_str_equal(path, "-"))
		return g_steal_pointer(&output);
	output->path = g_strdup(path);

	int cause = output_examine(output);

	if (cause) {
		output_fail(output, cause, error);
		return NULL;
	}
	return g_steal_pointer(&output);
}

bool output_is_terminal(const struct output *output)
{
	return !output->path && isatty(STDOUT_FILENO);
}

static bool output_is_capable_terminal(const struct output *output)
{
	return !output->path && terminal_is_capable(STDOUT_FILENO);
}

struct render_options output_get_render_options(const struct output *output)
{
	return (struct render_options){
		.colour = output_is_capable_terminal(output) && !terminal_refuses_colour(),
		.unicode = terminal_speaks_utf8(),
		.width = output_is_terminal(output) ? terminal_get_width(STDOUT_FILENO) : 0,
	};
}

static int output_open_draft(struct output *output)
{
	g_autofree char *directory = g_path_get_dirname(output->final_path);
	g_autofree char *path = g_build_filename(directory, ".profctl-XXXXXX", NULL);
	struct stat old;
	bool replacing = stat(output->final_path, &old) == 0;
	int fd = g_mkstemp_full(path, O_WRONLY | O_CLOEXEC, replacing ? 0600 : 0666);

	if (fd < 0)
		return -1;
	/* Only root can keep another's ownership; without it, the file stays private. */
	if (replacing && fchown(fd, old.st_uid, old.st_gid) == 0)
		fchmod(fd, old.st_mode & 0777);
	output->draft_path = g_steal_pointer(&path);
	return fd;
}

static int output_open(struct output *output, bool page)
{
	if (output->final_path)
		return output_open_draft(output);
	if (output->path)
		return open(output->path, O_WRONLY | O_APPEND | O_NOCTTY | O_CLOEXEC);

	int fd = page && output_is_capable_terminal(output) ? pager_start(&output->pager_pid) : -1;

	return fd >= 0 ? fd : fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
}

static ssize_t output_write(void *cookie, const char *bytes, size_t size)
{
	struct output *output = cookie;
	size_t done = 0;

	while (done < size && !output->write_errno) {
		ssize_t written = write(output->fd, bytes + done, size - done);

		if (written >= 0)
			done += written;
		else if (errno == EAGAIN) /* another program left the terminal non-blocking */
			poll(&(struct pollfd){output->fd, POLLOUT}, 1, -1);
		else if (errno != EINTR)
			output->write_errno = errno;
	}
	return (ssize_t)done;
}

FILE *output_begin(struct output *output, bool page, GError **error)
{
	output->fd = output_open(output, page);
	if (output->fd >= 0)
		output->stream =
			fopencookie(output, "w", (cookie_io_functions_t){.write = output_write});
	if (!output->stream) {
		output_fail(output, errno, error);
		return NULL;
	}
	output->buffer = g_realloc(output->buffer, BUFFER_BYTES);
	setvbuf(output->stream, output->buffer, _IOFBF, BUFFER_BYTES);
	/* Not sooner: the profiled command and the pager would inherit this. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	return output->stream;
}

static void output_close(struct output *output)
{
	if (output->stream)
		fclose(g_steal_pointer(&output->stream));
	if (output->fd >= 0 && close(output->fd) < 0 && !output->write_errno)
		output->write_errno = errno;
	if (output->pager_pid)
		pager_wait(output->pager_pid);
	output->fd = -1;
	output->pager_pid = 0;
}

bool output_finish(struct output *output, GError **error)
{
	output_close(output);
	if (output->write_errno && output->write_errno != EPIPE)
		return output_fail(output, output->write_errno, error);
	if (output->draft_path && rename(output->draft_path, output->final_path) < 0)
		return output_fail(output, errno, error);
	g_clear_pointer(&output->draft_path, g_free);
	return true;
}

void output_free(struct output *output)
{
	if (!output)
		return;
	output_close(output);
	if (output->draft_path)
		unlink(output->draft_path);
	g_free(output->buffer);
	g_free(output->path);
	g_free(output->final_path);
	g_free(output->draft_path);
	g_free(output);
}
