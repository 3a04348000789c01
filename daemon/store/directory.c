#include "daemon/store/directory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

/* A file, not the directory: whoever can open a thing can lock it, and the directory may be shared.
 */
#define LOCK_FILE_NAME "history.lock"

static void fail_with_errno(GError **error)
{
	int cause = errno;

	if (cause == EWOULDBLOCK)
		g_set_error(error, STORE_ERROR, STORE_ERROR_IN_USE, "another profd is using it");
	else
		g_set_error_literal(error, STORE_ERROR,
				    cause == ENOSPC ? STORE_ERROR_FULL : STORE_ERROR_FAILED,
				    g_strerror(cause));
}

int directory_lock(const char *directory, GError **error)
{
	g_autofree char *path = g_build_filename(directory, LOCK_FILE_NAME, NULL);
	int fd = -1;

	if (g_mkdir_with_parents(directory, 0700) == 0)
		fd = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
	if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0)
		return fd;
	fail_with_errno(error);
	if (fd >= 0)
		close(fd);
	return -1;
}

static char *unused_path(const char *path, int64_t unix_ns)
{
	for (int64_t second = unix_ns / STORE_SECOND_NS;; second++) {
		char *aside = g_strdup_printf("%s.damaged-%" G_GINT64_FORMAT, path, second);

		if (access(aside, F_OK) < 0)
			return aside;
		g_free(aside);
	}
}

char *store_set_aside(const char *directory, int64_t unix_ns, GError **error)
{
	/* The file goes last: a log left without it would be taken for the new store's. */
	static const char *const suffixes[] = {"-shm", "-wal", "-journal", ""};
	g_autofree char *path = g_build_filename(directory, STORE_FILE, NULL);
	g_autofree char *aside = unused_path(path, unix_ns);
	int lock_fd = directory_lock(directory, error);
	bool ok = lock_fd >= 0;

	for (size_t i = 0; ok && i < G_N_ELEMENTS(suffixes); i++) {
		g_autofree char *from = g_strconcat(path, suffixes[i], NULL);
		g_autofree char *to = g_strconcat(aside, suffixes[i], NULL);

		ok = rename(from, to) == 0 || errno == ENOENT;
		if (!ok)
			fail_with_errno(error);
	}
	if (lock_fd >= 0)
		close(lock_fd);
	return ok ? g_steal_pointer(&aside) : NULL;
}
