#include "daemon/capture/jit/map_file.h"

#include "daemon/capture/clock.h"
#include "symbolizer/target_opener.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MAX_UNREAD_BYTES ((uint64_t)256 << 20)
#define CHUNK_BYTES (64 << 10)

/* File times come from a clock that is behind by up to a tick. */
#define TICK_NS (10 * NS_PER_MS)

#define NOT_THE_USERS "it belongs to another user"

void map_file_close(struct map_file *file)
{
	if (file->fd >= 0)
		close(file->fd);
	*file = (struct map_file){.fd = -1};
}

static bool writer_owns(const struct map_writer *writer, const struct stat *status)
{
	return status->st_uid == writer->target.uid || status->st_uid == 0;
}

/* Takes @fd. Returns why it will not do, or NULL. */
static const char *map_file_adopt(struct map_file *file, const struct map_writer *writer, int fd)
{
	struct stat status;

	if (fstat(fd, &status) || !writer_owns(writer, &status)) {
		close(fd);
		return NOT_THE_USERS;
	}
	map_file_close(file);
	file->fd = fd;
	return NULL;
}

/* A last link is not followed: where it leads is only for the target's rights to find out. */
static bool entry_stat(int root_fd, const char *path, struct stat *status)
{
	struct open_how how = {.flags = O_PATH | O_NOFOLLOW | O_CLOEXEC,
			       .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
	int handle = syscall(SYS_openat2, root_fd, path, &how, sizeof(how));

	if (handle < 0)
		return false;

	bool found = fstat(handle, status) == 0;

	close(handle);
	return found;
}

static const char *map_file_open(struct map_file *file, const struct map_writer *writer,
				 const struct target_path *path, const struct stat *entry)
{
	if (!S_ISREG(entry->st_mode) && !S_ISLNK(entry->st_mode))
		return "it is not a regular file";
	if (!writer_owns(writer, entry))
		return NOT_THE_USERS;

	/* No time limit, so that a file system which hangs takes one thread, not one each time. */
	struct target_opener *opener = target_opener_new();
	int fd = target_opener_open(opener, path, G_MAXINT);

	target_opener_free(opener);
	if (fd >= 0)
		return map_file_adopt(file, writer, fd);
	return S_ISLNK(entry->st_mode) ? "it links to no regular file that the process can read"
				       : "the process's user cannot read it";
}

bool map_file_find_perf_map(struct map_file *file, const struct map_writer *writer, int root_fd)
{
	g_autofree char *name = g_strdup_printf("/tmp/perf-%u.map", writer->inner_pid);
	struct target_path path = {root_fd, name, writer->target.uid, writer->target.gid};
	struct stat entry;

	/* An open file stays in use when it is deleted, since the runtime may still write to it. */
	if (root_fd < 0 || !entry_stat(root_fd, name, &entry)) {
		if (file->fd < 0)
			file->refusal = NULL;
		return false;
	}
	if (file->fd >= 0 && entry.st_dev == file->entry_device &&
	    entry.st_ino == file->entry_inode)
		return false;

	const char *refusal = map_file_open(file, writer, &path, &entry);

	if (refusal) {
		if (file->fd < 0)
			file->refusal = refusal;
		return false;
	}
	file->entry_device = entry.st_dev;
	file->entry_inode = entry.st_ino;
	return true;
}

void map_file_find_jitdump(struct map_file *file, const struct map_writer *writer,
			   const char *proc_root, const struct file_clue *clue)
{
	struct file_clue growing = *clue;

	/* Unlike a library, it is meant to be written after it was mapped. */
	growing.mapped_ns = UINT64_MAX;

	struct found_file found = file_find(proc_root, &writer->target, &growing);

	if (found.root_fd >= 0)
		close(found.root_fd);
	file->refusal = found.fd < 0 ? "it was gone before profd could open it"
				     : map_file_adopt(file, writer, found.fd);
}

static size_t map_file_edge_bytes(const struct map_file *file)
{
	return MIN(file->offset, MAP_FILE_EDGE_BYTES);
}

static bool map_file_read_edges(const struct map_file *file, uint8_t *head, uint8_t *tail)
{
	ssize_t size = map_file_edge_bytes(file);

	return pread(file->fd, head, size, 0) == size &&
	       pread(file->fd, tail, size, file->offset - size) == size;
}

static bool map_file_has_same_edges(const struct map_file *file)
{
	uint8_t head[MAP_FILE_EDGE_BYTES], tail[MAP_FILE_EDGE_BYTES];

	return map_file_read_edges(file, head, tail) &&
	       memcmp(head, file->head, map_file_edge_bytes(file)) == 0 &&
	       memcmp(tail, file->tail, map_file_edge_bytes(file)) == 0;
}

/* Whether the file is this process's, and not that of another with its PID. */
static bool map_file_is_current(struct map_file *file, const struct map_writer *writer)
{
	if (file->written_ns < writer->begun_ns) {
		file->refusal = "it was left by an earlier process with that PID";
		/* Should this process append to it, those lines are still not its own. */
		file->offset = file->size;
		map_file_read_edges(file, file->head, file->tail);
		return false;
	}
	if (writer->ended_ns && file->written_ns > writer->ended_ns + TICK_NS) {
		file->size = file->offset;
		return false;
	}
	return true;
}

bool map_file_examine(struct map_file *file, const struct map_writer *writer)
{
	struct stat status;

	if (file->fd < 0 || fstat(file->fd, &status))
		return false;

	bool is_touched = memcmp(&status.st_mtim, &file->mtime, sizeof(file->mtime)) != 0;
	bool is_resized = (uint64_t)status.st_size != file->size;
	int64_t mtime_s = CLAMP(status.st_mtim.tv_sec, 0, G_MAXUINT32);

	if (!is_touched && !is_resized)
		return false;
	file->mtime = status.st_mtim;
	file->size = status.st_size;
	file->written_ns = sub_or_zero(mtime_s * NS_PER_S + status.st_mtim.tv_nsec + TICK_NS,
				       clock_unix_offset_ns());
	if (!map_file_is_current(file, writer))
		return false;

	bool is_rewritten = file->size < file->offset || !map_file_has_same_edges(file);

	if (is_rewritten)
		file->offset = 0;
	file->refusal = file->size - file->offset > MAX_UNREAD_BYTES ? "it is over 256 MiB" : NULL;
	return is_rewritten;
}

/* Keeps the edges of the bytes that were passed on: the file's own may have changed since. */
static void map_file_advance(struct map_file *file, const uint8_t *bytes, size_t size)
{
	size_t held = map_file_edge_bytes(file);
	size_t added = MIN(size, MAP_FILE_EDGE_BYTES);
	size_t kept = MIN(held, MAP_FILE_EDGE_BYTES - added);

	memcpy(file->head + held, bytes, MIN(size, MAP_FILE_EDGE_BYTES - held));
	memmove(file->tail, file->tail + held - kept, kept);
	memcpy(file->tail + kept, bytes + size - added, added);
	file->offset += size;
}

bool map_file_read(struct map_file *file, size_t *allowance,
		   void (*feed)(void *data, const void *bytes, size_t size), void *data)
{
	uint8_t chunk[CHUNK_BYTES];

	if (file->fd < 0 || file->refusal)
		return true;
	while (file->offset < file->size) {
		size_t wanted = MIN(MIN(file->size - file->offset, sizeof(chunk)), *allowance);
		ssize_t size = pread(file->fd, chunk, wanted, file->offset);

		if (size <= 0)
			return false;
		feed(data, chunk, size);
		map_file_advance(file, chunk, size);
		*allowance -= size;
	}
	return true;
}
