#include "symbolizer/target_opener.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

enum {
	MAX_HUNG_OPENS = 16,
};

struct target_opener {
	GPtrArray *hung; /* struct attempt */
};

/* Shared, by reference count, with the thread that makes the attempt. */
struct attempt {
	int root_fd;
	char *path;
	uid_t uid;
	gid_t gid;

	GMutex lock;
	GCond finished;
	bool is_finished;
	int fd;
};

static void attempt_clear(void *data)
{
	struct attempt *attempt = data;

	if (attempt->fd >= 0)
		close(attempt->fd);
	close(attempt->root_fd);
	g_free(attempt->path);
	g_mutex_clear(&attempt->lock);
	g_cond_clear(&attempt->finished);
}

static void attempt_unref(void *attempt)
{
	g_atomic_rc_box_release_full(attempt, attempt_clear);
}

/* Affects the calling thread alone, hence the raw setgroups: libc's applies to every thread. */
static bool assume_identity(uid_t uid, gid_t gid)
{
	bool has_no_groups = syscall(SYS_setgroups, 0, NULL) == 0;

	setfsgid(gid);
	setfsuid(uid);
	return (uid_t)setfsuid(-1) == uid &&
	       (uid == geteuid() || (has_no_groups && (gid_t)setfsgid(-1) == gid));
}

static bool drop_capabilities(void)
{
	struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};

	return syscall(SYS_capset, &header, none) == 0;
}

/* The files of procfs are regular too, but what they show depends on who opens them. */
static bool is_plain_file(int fd, mode_t required_mode)
{
	struct statfs file_system;
	struct stat status;

	return fstat(fd, &status) == 0 && S_ISREG(status.st_mode) &&
	       (status.st_mode & required_mode) == required_mode &&
	       fstatfs(fd, &file_system) == 0 && file_system.f_type != PROC_SUPER_MAGIC;
}

static int open_as_target(const struct attempt *attempt)
{
	/* O_PATH has no effect on a device or a FIFO, where a real open would. */
	struct open_how how = {
		.flags = O_PATH | O_CLOEXEC,
		.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS,
	};
	/* Without the right to change identity, settle for what anybody may read. */
	mode_t required_mode = assume_identity(attempt->uid, attempt->gid) ? 0 : S_IROTH;
	char link[sizeof("/proc/thread-self/fd/2147483647")];
	int fd = -1;

	if (!drop_capabilities())
		return -1;

	int path_fd = syscall(SYS_openat2, attempt->root_fd, attempt->path, &how, sizeof(how));

	if (path_fd < 0)
		return -1;
	snprintf(link, sizeof(link), "/proc/thread-self/fd/%d", path_fd);
	/* O_NONBLOCK, or the owner of a lease on the file could hold us up. */
	if (is_plain_file(path_fd, required_mode))
		fd = open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	close(path_fd);
	return fd;
}

static void *attempt_run(void *data)
{
	struct attempt *attempt = data;
	int fd = open_as_target(attempt);

	g_mutex_lock(&attempt->lock);
	attempt->fd = fd;
	attempt->is_finished = true;
	g_cond_signal(&attempt->finished);
	g_mutex_unlock(&attempt->lock);
	attempt_unref(attempt);
	return NULL;
}

static struct attempt *attempt_start(const struct target_path *target)
{
	int root_fd = target->root_fd >= 0 ? fcntl(target->root_fd, F_DUPFD_CLOEXEC, 0)
					   : open("/", O_PATH | O_CLOEXEC);

	if (root_fd < 0)
		return NULL;

	struct attempt *attempt = g_atomic_rc_box_new0(struct attempt);

	attempt->root_fd = root_fd;
	attempt->path = g_strdup(target->path);
	attempt->uid = target->uid;
	attempt->gid = target->gid;
	attempt->fd = -1;
	g_mutex_init(&attempt->lock);
	g_cond_init(&attempt->finished);

	GThread *thread =
		g_thread_try_new("profd-open", attempt_run, g_atomic_rc_box_acquire(attempt), NULL);

	if (thread) {
		g_thread_unref(thread);
	} else {
		attempt->is_finished = true;
		attempt_unref(attempt);
	}
	return attempt;
}

static bool attempt_wait(struct attempt *attempt, unsigned int timeout_ms)
{
	gint64 deadline_us = g_get_monotonic_time() + timeout_ms * G_TIME_SPAN_MILLISECOND;

	g_mutex_lock(&attempt->lock);
	while (!attempt->is_finished &&
	       g_cond_wait_until(&attempt->finished, &attempt->lock, deadline_us))
		;

	bool is_finished = attempt->is_finished;

	g_mutex_unlock(&attempt->lock);
	return is_finished;
}

struct target_opener *target_opener_new(void)
{
	struct target_opener *opener = g_new0(struct target_opener, 1);

	opener->hung = g_ptr_array_new_with_free_func(attempt_unref);
	return opener;
}

void target_opener_free(struct target_opener *opener)
{
	if (!opener)
		return;
	g_ptr_array_unref(opener->hung);
	g_free(opener);
}

static bool may_attempt(struct target_opener *opener, uid_t uid)
{
	for (guint i = opener->hung->len; i-- > 0;) {
		struct attempt *attempt = opener->hung->pdata[i];

		if (attempt_wait(attempt, 0))
			g_ptr_array_remove_index_fast(opener->hung, i);
		else if (attempt->uid == uid)
			return false;
	}
	return opener->hung->len < MAX_HUNG_OPENS;
}

int target_opener_open(struct target_opener *opener, const struct target_path *target,
		       unsigned int timeout_ms)
{
	struct attempt *attempt = may_attempt(opener, target->uid) ? attempt_start(target) : NULL;

	if (!attempt)
		return -1;
	if (!attempt_wait(attempt, timeout_ms)) {
		g_ptr_array_add(opener->hung, attempt);
		return -1;
	}

	int fd = attempt->fd;

	attempt->fd = -1;
	attempt_unref(attempt);
	return fd;
}
