/*
 * Opens the file behind a mapping, even if it has been deleted, is in a container, or its process
 * has exited. It touches the target's file systems, so it may block for good.
 */
#pragma once

#include "daemon/capture/code/module.h"

#define TARGET_MAX_RELATIVES 3

/* A process, and the ways into its view of the file system. */
struct target {
	uint32_t pid;
	uint32_t tid; /* a thread last known to be alive */
	uid_t uid;
	gid_t gid;
	uint32_t relatives[TARGET_MAX_RELATIVES]; /* in its mount namespace; 0 where none */
};

/* What the kernel told of a mapping. */
struct file_clue {
	char *path;
	dev_t device;
	uint64_t inode;
	uint64_t start_addr;
	uint64_t end_addr;
	uint64_t mapped_ns; /* when it was known to be mapped */
};

/* False for memory that has no file. */
bool file_clue_is_same_file(const struct file_clue *a, const struct file_clue *b);

/* Its path without the mark that the kernel puts on a deleted file's. To be freed. */
char *file_clue_copy_path(const struct file_clue *clue);

struct found_file {
	int fd;		    /* -1 on failure */
	int cause;	    /* then, an errno value */
	int root_fd;	    /* -1 for the daemon's own root */
	size_t root_prefix; /* how much of the clue's path lies outside the target's root */
	bool has_server;    /* which even close() waits for */
	struct file_key key;
	uint64_t mtime_ns;
};

struct found_file file_find(const char *proc_root, const struct target *target,
			    const struct file_clue *clue);

/* Opens @path again if the kernel has it cached and it is still the file of @key; else -1. */
int file_reopen(const char *proc_root, const char *path, const struct file_key *key);

/* Fills in all of @key but its root. */
bool file_identify(int fd, struct file_key *key, uint64_t *mtime_ns);

#define FILE_OVERWRITTEN "it was overwritten after it was mapped"

/* False once the file has been written to. Its ctime would not do: unlinking changes that too. */
bool file_is_unchanged(int fd, const struct file_key *key, uint64_t mtime_ns);

/* A live thread of @target: /proc/PID shows nothing once the main thread has exited. 0 if none. */
uint32_t target_find_live_thread(const char *proc_root, const struct target *target);
