#include "daemon/capture/code/file_finder.h"

#include "daemon/capture/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <unistd.h>

#define MAX_THREADS_TRIED 8
#define DELETED_SUFFIX " (deleted)"

bool file_clue_is_same_file(const struct file_clue *a, const struct file_clue *b)
{
	return a->inode && a->inode == b->inode && a->device == b->device;
}

char *file_clue_copy_path(const struct file_clue *clue)
{
	size_t length = strlen(clue->path);

	if (g_str_has_suffix(clue->path, DELETED_SUFFIX))
		length -= strlen(DELETED_SUFFIX);
	return g_strndup(clue->path, length);
}

G_GNUC_PRINTF(1, 2) static int handle_open(const char *format, ...)
{
	char path[PATH_MAX];
	va_list arguments;

	va_start(arguments, format);
	g_vsnprintf(path, sizeof(path), format, arguments);
	va_end(arguments);
	return open(path, O_PATH | O_CLOEXEC);
}

static uint64_t timespec_ns(const struct statx_timestamp *time)
{
	return time->tv_sec * NS_PER_S + time->tv_nsec;
}

/* From what the kernel has cached, so that it asks no server. */
static int status_read(int fd, struct statx *status)
{
	return statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_BASIC_STATS | STATX_BTIME,
		     status);
}

static dev_t device_of(const struct statx *status)
{
	return makedev(status->stx_dev_major, status->stx_dev_minor);
}

static bool file_has_server(int fd)
{
	static const unsigned long kinds[] = {FUSE_SUPER_MAGIC, NFS_SUPER_MAGIC,  CIFS_SUPER_MAGIC,
					      SMB2_SUPER_MAGIC, CEPH_SUPER_MAGIC, V9FS_MAGIC};
	struct statfs system;

	if (fstatfs(fd, &system))
		return true;
	for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
		if ((unsigned long)system.f_type == kinds[i])
			return true;
	return false;
}

static bool thread_is_live(const char *proc_root, uint32_t pid, uint32_t tid)
{
	int fd = handle_open("%s/%u/task/%u/exe", proc_root, pid, tid);

	if (fd >= 0)
		close(fd);
	return fd >= 0;
}

uint32_t target_find_live_thread(const char *proc_root, const struct target *target)
{
	if (thread_is_live(proc_root, target->pid, target->tid))
		return target->tid;

	g_autofree char *path = g_strdup_printf("%s/%u/task", proc_root, target->pid);
	g_autoptr(GDir) threads = g_dir_open(path, 0, NULL);
	const char *name;

	for (int i = 0; threads && i < MAX_THREADS_TRIED && (name = g_dir_read_name(threads)); i++)
		if (thread_is_live(proc_root, target->pid, strtoul(name, NULL, 10)))
			return strtoul(name, NULL, 10);
	return 0;
}

static void identity_fill(const struct statx *status, struct file_key *key, uint64_t *mtime_ns)
{
	key->device = device_of(status);
	key->inode = status->stx_ino;
	key->size = status->stx_size;
	key->ctime_ns = timespec_ns(&status->stx_ctime);
	*mtime_ns = timespec_ns(&status->stx_mtime);
}

bool file_identify(int fd, struct file_key *key, uint64_t *mtime_ns)
{
	struct statx status;

	if (status_read(fd, &status))
		return false;
	identity_fill(&status, key, mtime_ns);
	return true;
}

/* Opening a device or a FIFO has effects, so a file is opened for reading only once it is known. */
static void found_adopt(struct found_file *found, const char *proc_root, int handle,
			const struct statx *status)
{
	g_autofree char *path = g_strdup_printf("%s/self/fd/%d", proc_root, handle);

	found->cause = ENOEXEC;
	if (!S_ISREG(status->stx_mode))
		return;
	found->fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	found->cause = errno;
	found->has_server = file_has_server(handle);
	identity_fill(status, &found->key, &found->mtime_ns);
}

enum proof {
	PROOF_INODE,	 /* it is reached through the process's own mapping */
	PROOF_UNCHANGED, /* by path, in the process's view */
	PROOF_DEVICE,	 /* by path, in another view */
};

/* A time in the future comes from a wrong clock, and says nothing. */
static bool is_since_mapping(const struct file_clue *clue, const struct statx_timestamp *time)
{
	uint64_t monotonic_ns = timespec_ns(time) - clock_unix_offset_ns();

	return monotonic_ns > clue->mapped_ns && monotonic_ns <= clock_now_ns();
}

/*
 * A library can be unloaded, replaced and loaded again with the same inode number and address.
 * The device is compared only as a last resort: on btrfs and overlayfs, stat() and the mapping
 * disagree about it. overlayfs may also put its layer in the inode number's upper bits.
 */
static bool clue_fits(const struct file_clue *clue, const struct statx *status, enum proof proof)
{
	return (uint32_t)status->stx_ino == (uint32_t)clue->inode &&
	       !is_since_mapping(clue, &status->stx_mtime) &&
	       !((status->stx_mask & STATX_BTIME) && is_since_mapping(clue, &status->stx_btime)) &&
	       (proof < PROOF_UNCHANGED || !is_since_mapping(clue, &status->stx_ctime)) &&
	       (proof < PROOF_DEVICE || device_of(status) == clue->device);
}

/* Takes @handle, which may be -1. */
static bool found_try(struct found_file *found, const char *proc_root, int handle,
		      const struct file_clue *clue, enum proof proof)
{
	struct statx status;

	if (handle < 0)
		return false;
	if (status_read(handle, &status) == 0 && clue_fits(clue, &status, proof))
		found_adopt(found, proc_root, handle, &status);
	close(handle);
	return found->fd >= 0;
}

static int handle_open_in_root(int root_fd, const char *path)
{
	struct open_how how = {
		.flags = O_PATH | O_CLOEXEC,
		.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS,
	};

	return root_fd < 0 ? -1 : (int)syscall(SYS_openat2, root_fd, path, &how, sizeof(how));
}

/* /proc/PID/maps gives a chrooted process's paths as the daemon sees them. */
static size_t root_prefix_length(const char *proc_root, uint32_t tid, const char *path)
{
	g_autofree char *link = g_strdup_printf("%s/%u/root", proc_root, tid);
	g_autofree char *root = g_file_read_link(link, NULL);
	size_t length = root ? strlen(root) : 0;

	return length > 1 && g_str_has_prefix(path, root) && path[length] == '/' ? length : 0;
}

/* Takes @root_fd. */
static void found_set_root(struct found_file *found, int root_fd)
{
	struct statx theirs, ours;

	if (root_fd < 0)
		return;
	if (found->fd < 0 || status_read(root_fd, &theirs) ||
	    statx(AT_FDCWD, "/", 0, STATX_INO, &ours) ||
	    (device_of(&theirs) == device_of(&ours) && theirs.stx_ino == ours.stx_ino)) {
		close(root_fd);
		return;
	}
	found->root_fd = root_fd;
	found->key.root_device = device_of(&theirs);
	found->key.root_inode = theirs.stx_ino;
}

static void find_by_path(struct found_file *found, const char *proc_root, int root_fd,
			 const struct file_clue *clue, enum proof proof)
{
	found_try(found, proc_root, handle_open_in_root(root_fd, clue->path + found->root_prefix),
		  clue, proof);
	found_set_root(found, root_fd);
}

static void find_in_process(struct found_file *found, const char *proc_root, uint32_t tid,
			    const struct file_clue *clue)
{
	int root_fd = handle_open("%s/%u/root", proc_root, tid);
	int mapping = handle_open("%s/%u/map_files/%" PRIx64 "-%" PRIx64, proc_root, tid,
				  clue->start_addr, clue->end_addr);

	found->root_prefix = root_prefix_length(proc_root, tid, clue->path);
	if (found_try(found, proc_root, mapping, clue, PROOF_INODE) ||
	    found_try(found, proc_root, handle_open("%s/%u/exe", proc_root, tid), clue,
		      PROOF_INODE))
		found_set_root(found, root_fd);
	else
		find_by_path(found, proc_root, root_fd, clue, PROOF_UNCHANGED);
	if (found->fd < 0)
		found->root_prefix = 0;
}

struct found_file file_find(const char *proc_root, const struct target *target,
			    const struct file_clue *clue)
{
	struct found_file found = {.fd = -1, .cause = ENOENT, .root_fd = -1};
	uint32_t tid = target_find_live_thread(proc_root, target);

	if (tid)
		find_in_process(&found, proc_root, tid, clue);
	for (int i = 0; found.fd < 0 && i < TARGET_MAX_RELATIVES && target->relatives[i]; i++)
		find_by_path(&found, proc_root,
			     handle_open("%s/%u/root", proc_root, target->relatives[i]), clue,
			     PROOF_UNCHANGED);
	if (found.fd < 0)
		find_by_path(&found, proc_root, handle_open("/"), clue, PROOF_DEVICE);
	return found;
}

int file_reopen(const char *proc_root, const char *path, const struct file_key *key)
{
	struct found_file found = {.fd = -1};
	struct open_how how = {.flags = O_PATH | O_CLOEXEC,
			       .resolve = RESOLVE_CACHED | RESOLVE_NO_SYMLINKS};
	int handle = syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof(how));
	struct statx status;

	if (handle < 0)
		return -1;
	if (status_read(handle, &status) == 0 && device_of(&status) == key->device &&
	    status.stx_ino == key->inode && timespec_ns(&status.stx_ctime) == key->ctime_ns)
		found_adopt(&found, proc_root, handle, &status);
	close(handle);
	return found.fd;
}

bool file_is_unchanged(int fd, const struct file_key *key, uint64_t mtime_ns)
{
	struct file_key present;
	uint64_t present_mtime_ns;

	return file_identify(fd, &present, &present_mtime_ns) && present.size == key->size &&
	       present_mtime_ns == mtime_ns;
}
