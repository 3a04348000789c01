/*
 * Follows one file in which a runtime lists its code, as it grows, is rewritten or is replaced.
 * The target chooses what the file is, so all of this may block, and none of it is trusted.
 */
#pragma once

#include "daemon/capture/code/file_finder.h"

/* The process that a file has to be from. */
struct map_writer {
	struct target target;
	uint32_t inner_pid; /* in its own PID namespace */
	uint64_t begun_ns;
	uint64_t ended_ns; /* 0 while it lives */
};

/* Enough of both ends of what has been read to tell a rewritten file from one that grew. */
#define MAP_FILE_EDGE_BYTES 512

struct map_file {
	int fd;		     /* -1: none */
	const char *refusal; /* static; NULL if the file is in use or there is none */
	uint64_t offset;     /* read so far */
	uint64_t size;	     /* this and the next are as of map_file_examine() */
	uint64_t written_ns;

	dev_t entry_device; /* of what its path led to, which may be a link */
	ino_t entry_inode;
	struct timespec mtime;
	uint8_t head[MAP_FILE_EDGE_BYTES];
	uint8_t tail[MAP_FILE_EDGE_BYTES];
};

/* Looks for the perf map under @root_fd. True if it is now another file than before. */
bool map_file_find_perf_map(struct map_file *file, const struct map_writer *writer, int root_fd);

/* Opens the jitdump that the writer has mapped. */
void map_file_find_jitdump(struct map_file *file, const struct map_writer *writer,
			   const char *proc_root, const struct file_clue *clue);

/* Brings @size up to date. True if the file was rewritten, and is now to be read from its start. */
bool map_file_examine(struct map_file *file, const struct map_writer *writer);

/* Passes on what is unread, and takes it from @allowance. False if that did not reach @size. */
bool map_file_read(struct map_file *file, size_t *allowance,
		   void (*feed)(void *data, const void *bytes, size_t size), void *data);

void map_file_close(struct map_file *file);
