#include "symbolizer/fetch/download.h"

#include "symbolizer/privileges.h"

#include <elfutils/debuginfod.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <glib.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#define SCRATCH "profd-fetch.cache"

/* To the user that we become. Only where a private parent keeps everyone else out of it. */
static bool lend_directory(void)
{
	struct stat parent;

	errno = EACCES;
	return stat("..", &parent) == 0 && !(parent.st_mode & S_IRWXO) && chmod(".", 0777) == 0;
}

static bool confine(uint64_t max_bytes, bool is_service)
{
	pid_t parent = getppid();

	/* DEBUGINFOD_MAXSIZE alone would rely on the size that the server announces. */
	signal(SIGXFSZ, SIG_IGN);
	return setrlimit(RLIMIT_FSIZE, &(struct rlimit){max_bytes, max_bytes}) == 0 &&
	       (is_service || !privileges_allow_user_change() || lend_directory()) &&
	       privileges_drop() && getppid() == parent;
}

static int remove_entry(const char *path, G_GNUC_UNUSED const struct stat *status,
			G_GNUC_UNUSED int type, G_GNUC_UNUSED struct FTW *position)
{
	remove(path);
	return 0;
}

/* libdebuginfod insists on a cache of its own, where it would also remember failures. */
static void remove_scratch(void)
{
	nftw(SCRATCH, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

/* A descriptor, or a negative errno. */
static int download(const char *build_id, const char *max_bytes, const char *urls)
{
	setenv("DEBUGINFOD_URLS", urls, true);
	setenv("DEBUGINFOD_MAXSIZE", max_bytes, true);
	setenv("DEBUGINFOD_CACHE_PATH", SCRATCH, true);
	setenv("DEBUGINFOD_RETRY_LIMIT", "0", true);
	remove_scratch();

	debuginfod_client *client = debuginfod_begin();

	if (!client)
		return -ENOMEM;

	int fd = debuginfod_find_debuginfo(client, (const unsigned char *)build_id, 0, NULL);

	debuginfod_end(client);
	remove_scratch();
	return fd;
}

/* 0, or a negative errno. */
static int copy_to_stdout(int fd)
{
	off_t offset = 0;
	ssize_t size;

	do
		size = sendfile(STDOUT_FILENO, fd, &offset, 1 << 30);
	while (size > 0);
	return size < 0 ? -errno : 0;
}

static enum download_status save(int fd)
{
	int result = fd < 0 ? fd : copy_to_stdout(fd);

	if (result == 0 && fsync(STDOUT_FILENO) < 0)
		result = -errno;
	if (result == -ENOENT)
		return DOWNLOAD_NOT_FOUND;
	if (result < 0)
		fprintf(stderr, "%s\n", g_strerror(-result));
	return result < 0 ? DOWNLOAD_FAILED : DOWNLOAD_DONE;
}

/* A download that failed is the daemon's to report, and no failure of the unit. */
static enum download_status answer(int fd)
{
	download_reply reply = fd < 0 ? fd : lseek(fd, 0, SEEK_END);

	if (write(STDOUT_FILENO, &reply, sizeof(reply)) == sizeof(reply) && fd >= 0)
		copy_to_stdout(fd);
	return DOWNLOAD_DONE;
}

static void *exit_on_hangup(G_GNUC_UNUSED void *unused)
{
	TEMP_FAILURE_RETRY(poll(&(struct pollfd){STDIN_FILENO, POLLRDHUP}, 1, -1));
	_exit(DOWNLOAD_DONE);
}

static GStrv read_request(void)
{
	g_autofree char *line = NULL;
	size_t size = 0;

	return g_strsplit(getline(&line, &size, stdin) < 0 ? "" : g_strchomp(line), " ", 3);
}

int main(int argc, char **argv)
{
	bool is_service = argc == 2 && g_str_equal(argv[1], "--serve");
	g_auto(GStrv) words = is_service ? read_request() : g_strdupv(argv + 1);
	uint64_t max_bytes;

	if (g_strv_length(words) != 3 ||
	    !g_ascii_string_to_unsigned(words[1], 10, 1, INT64_MAX, &max_bytes, NULL)) {
		fputs("usage: " DOWNLOAD_PROGRAM " BUILD_ID MAX_BYTES URLS; profd runs this\n",
		      stderr);
		return DOWNLOAD_USAGE;
	}
	if (!confine(max_bytes, is_service)) {
		fprintf(stderr, "cannot give up privileges: %s\n", g_strerror(errno));
		return DOWNLOAD_FAILED;
	}
	if (is_service)
		g_thread_unref(g_thread_new("hangup", exit_on_hangup, NULL));

	int fd = download(words[0], words[1], words[2]);

	/* libdebuginfod 0.188 leaks a stream, for which a leak checker would change the status. */
	_exit(is_service ? answer(fd) : save(fd));
}
