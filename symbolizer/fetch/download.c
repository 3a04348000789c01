#include "symbolizer/fetch/download.h"

#include <elfutils/debuginfod.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <glib.h>
#include <grp.h>
#include <linux/capability.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <unistd.h>

#define NOBODY 65534
#define SCRATCH "profd-fetch.cache"

static bool become_nobody(void)
{
	return chown(".", NOBODY, NOBODY) == 0 && setgroups(0, NULL) == 0 &&
	       setresgid(NOBODY, NOBODY, NOBODY) == 0 && setresuid(NOBODY, NOBODY, NOBODY) == 0;
}

/* A daemon that is not root hands down its capabilities as ambient ones. */
static bool drop_privileges(void)
{
	struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
	pid_t parent = getppid();

	return (geteuid() != 0 || become_nobody()) && syscall(SYS_capset, &header, none) == 0 &&
	       prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && prctl(PR_SET_DUMPABLE, 0) == 0 &&
	       prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent;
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
static int download(const char *build_id)
{
	debuginfod_client *client = debuginfod_begin();

	if (!client)
		return -ENOMEM;

	int fd = debuginfod_find_debuginfo(client, (const unsigned char *)build_id, 0, NULL);

	debuginfod_end(client);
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
	return size < 0 || fsync(STDOUT_FILENO) < 0 ? -errno : 0;
}

static enum download_status status_of(int result)
{
	if (result == -ENOENT)
		return DOWNLOAD_NOT_FOUND;
	return result < 0 ? DOWNLOAD_FAILED : DOWNLOAD_DONE;
}

int main(int argc, char **argv)
{
	uint64_t max_bytes;

	if (argc != 4 || !g_ascii_string_to_unsigned(argv[2], 10, 1, INT64_MAX, &max_bytes, NULL)) {
		fputs("usage: " DOWNLOAD_PROGRAM " BUILD_ID MAX_BYTES URLS; profd runs this\n",
		      stderr);
		return DOWNLOAD_USAGE;
	}
	/* DEBUGINFOD_MAXSIZE alone would rely on the size that the server announces. */
	signal(SIGXFSZ, SIG_IGN);
	if (setrlimit(RLIMIT_FSIZE, &(struct rlimit){max_bytes, max_bytes}) < 0 ||
	    !drop_privileges()) {
		fprintf(stderr, "cannot give up privileges: %s\n", g_strerror(errno));
		return DOWNLOAD_FAILED;
	}
	setenv("DEBUGINFOD_URLS", argv[3], true);
	setenv("DEBUGINFOD_MAXSIZE", argv[2], true);
	setenv("DEBUGINFOD_CACHE_PATH", SCRATCH, true);
	setenv("DEBUGINFOD_RETRY_LIMIT", "0", true);

	remove_scratch();

	int fd = download(argv[1]);
	int result = fd < 0 ? fd : copy_to_stdout(fd);

	remove_scratch();
	if (result < 0 && result != -ENOENT)
		fprintf(stderr, "%s\n", g_strerror(-result));
	/* libdebuginfod 0.188 leaks a stream, for which a leak checker would change the status. */
	_exit(status_of(result));
}
