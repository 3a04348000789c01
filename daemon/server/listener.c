#include "daemon/server/listener.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

/* The address must also hold a NUL, and the mark of the name that the socket is prepared under. */
#define MAX_PATH_BYTES (sizeof(((struct sockaddr_un *)NULL)->sun_path) - 2)

#define CLAIM_ATTEMPTS 10
#define CLAIM_PAUSE_US 100000

struct listener {
	char *path;
	char *draft_path;
	char *lock_path;
	int lock_fd;
	int fd;
};

static bool fail_errno(GError **error, const char *action, const char *path)
{
	int cause = errno;

	g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(cause),
		    "cannot %s %s: %s; %schoose another path with --socket", action, path,
		    g_strerror(cause), cause == EACCES ? "run profd as root, or " : "");
	return false;
}

static bool fail_in_use(GError **error, const char *path)
{
	g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_AGAIN,
		    "%s: another daemon is already running there; stop it, or choose another path "
		    "with --socket",
		    path);
	return false;
}

static bool is_same_file(int fd, const char *path)
{
	struct stat opened, named;

	return fstat(fd, &opened) == 0 && lstat(path, &named) == 0 &&
	       opened.st_dev == named.st_dev && opened.st_ino == named.st_ino;
}

static bool listener_lock(struct listener *listener, GError **error)
{
	for (;;) {
		int fd = open(listener->lock_path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);

		if (fd < 0)
			return fail_errno(error, "create", listener->lock_path);
		if (flock(fd, LOCK_EX | LOCK_NB) < 0) {
			if (errno == EWOULDBLOCK)
				fail_in_use(error, listener->path);
			else
				fail_errno(error, "lock", listener->lock_path);
			close(fd);
			return false;
		}
		/* A daemon on its way out may have unlinked the file since it was opened. */
		if (is_same_file(fd, listener->lock_path)) {
			listener->lock_fd = fd;
			return true;
		}
		close(fd);
	}
}

static struct sockaddr_un address_of(const char *path)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};

	g_strlcpy(address.sun_path, path, sizeof(address.sun_path));
	return address;
}

/* The errno of an attempt to connect, or 0. */
static int try_connect(const char *path)
{
	struct sockaddr_un address = address_of(path);
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	if (fd < 0)
		return errno;

	int result = connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ? errno : 0;

	close(fd);
	return result;
}

static bool remove_stale_socket(const char *path, GError **error)
{
	struct stat status;

	if (lstat(path, &status) < 0)
		return errno == ENOENT || fail_errno(error, "examine", path);
	if (!S_ISSOCK(status.st_mode)) {
		g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_EXIST,
			    "%s exists and is not a socket; move it away, or choose another path "
			    "with --socket",
			    path);
		return false;
	}

	int result = try_connect(path);

	if (result == 0 || result == EAGAIN || result == EPROTOTYPE)
		return fail_in_use(error, path);
	errno = result;
	return (result == ECONNREFUSED && unlink(path) == 0) || fail_errno(error, "replace", path);
}

static struct listener *try_claim(const char *path, GError **error)
{
	g_autoptr(listener_t) listener = g_new0(struct listener, 1);
	g_autofree char *directory = g_path_get_dirname(path);

	listener->path = g_strdup(path);
	listener->draft_path = g_strconcat(path, "~", NULL);
	listener->lock_path = g_strconcat(path, ".lock", NULL);
	listener->lock_fd = listener->fd = -1;

	if (strlen(path) > MAX_PATH_BYTES) {
		g_set_error(
			error, G_FILE_ERROR, G_FILE_ERROR_NAMETOOLONG,
			"%s is too long for a socket; give --socket a path of at most %zu bytes",
			path, MAX_PATH_BYTES);
		return NULL;
	}
	if (g_mkdir_with_parents(directory, 0755) < 0) {
		fail_errno(error, "create", directory);
		return NULL;
	}
	if (!listener_lock(listener, error) || !remove_stale_socket(path, error) ||
	    !remove_stale_socket(listener->draft_path, error))
		return NULL;
	return g_steal_pointer(&listener);
}

/* A daemon that is killed while it starts a worker leaves its descriptors open for a moment. */
struct listener *listener_claim(const char *path, GError **error)
{
	for (int attempt = 1;; attempt++) {
		g_autoptr(GError) cause = NULL;
		struct listener *listener = try_claim(path, &cause);

		if (listener)
			return listener;
		if (attempt == CLAIM_ATTEMPTS || cause->code != G_FILE_ERROR_AGAIN) {
			g_propagate_error(error, g_steal_pointer(&cause));
			return NULL;
		}
		g_usleep(CLAIM_PAUSE_US);
	}
}

/* The socket listens before it gets its name, so whoever sees the name can connect. */
static bool listener_publish(const struct listener *listener, int fd, GError **error)
{
	struct sockaddr_un address = address_of(listener->draft_path);

	if (bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
		return fail_errno(error, "create", listener->path);

	bool published = fchmodat(AT_FDCWD, listener->draft_path, 0666, AT_SYMLINK_NOFOLLOW) == 0 &&
			 listen(fd, SOMAXCONN) == 0 &&
			 link(listener->draft_path, listener->path) == 0;

	if (!published)
		fail_errno(error, "listen on", listener->path);
	unlink(listener->draft_path);
	return published;
}

int listener_open(struct listener *listener, GError **error)
{
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	if (fd < 0) {
		fail_errno(error, "create", listener->path);
		return -1;
	}
	if (!listener_publish(listener, fd, error)) {
		close(fd);
		return -1;
	}
	listener->fd = fd;
	return fd;
}

void listener_free(struct listener *listener)
{
	if (!listener)
		return;
	/* If someone deleted the lock, the path may belong to another daemon by now. */
	if (listener->lock_fd >= 0 && is_same_file(listener->lock_fd, listener->lock_path)) {
		if (listener->fd >= 0)
			unlink(listener->path);
		unlink(listener->lock_path);
	}
	if (listener->fd >= 0)
		close(listener->fd);
	if (listener->lock_fd >= 0)
		close(listener->lock_fd);
	g_free(listener->path);
	g_free(listener->draft_path);
	g_free(listener->lock_path);
	g_free(listener);
}
