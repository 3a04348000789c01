/* How a selection's names are read, for those who match them elsewhere. */
#pragma once

#include <stddef.h>

/* The kernel keeps this many bytes of a name (TASK_COMM_LEN, less the terminator). */
#define SELECTION_COMM_MAX_LENGTH 15

/* The *@length bytes of @path that are left without the mount point and the slashes around. */
const char *selection_trim_cgroup(const char *path, size_t *length);
