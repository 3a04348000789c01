/*
 * Opens paths that a target has chosen, and so may have booby-trapped: with the target's rights,
 * confined to its root, and only if they lead to a regular file.
 *
 * Each open runs on a thread of its own. That thread can give up its credentials for good, and can
 * be left behind when a file system does not answer.
 */
#pragma once

#include <glib.h>
#include <sys/types.h>

struct target_opener;

struct target_path {
	int root_fd; /* -1: our own root */
	const char *path;
	uid_t uid;
	gid_t gid;
};

struct target_opener *target_opener_new(void);
void target_opener_free(struct target_opener *opener);

/*
 * A descriptor open for reading, or -1. Gives up after @timeout_ms, and then refuses that user's
 * paths for as long as the open hangs.
 */
int target_opener_open(struct target_opener *opener, const struct target_path *target,
		       unsigned int timeout_ms);
