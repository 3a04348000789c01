/*
 * The janitor's list of files. A name proves nothing, since PIDs are reused and /tmp is shared: a
 * map is listed only when a process of this run is seen to hold it. This uses libc alone.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>
#include <time.h>

#define PERF_MAP_DIRECTORY "/tmp"

struct leftovers {
	const char *mark;
	pid_t mapping_pid;
	struct timespec since;
	struct timespec followed;
	struct writer *writers;
	unsigned int n_running;
};

/* The arguments are those of janitor_start(). */
void leftovers_init(struct leftovers *leftovers, const char *mark, pid_t mapping_pid);

/* Somebody has opened the file @name in PERF_MAP_DIRECTORY. */
void leftovers_notice(struct leftovers *leftovers, const char *name);

/* Removes the logs of processes that have ended or changed their directory. */
void leftovers_follow(struct leftovers *leftovers);

/* Removes all, and empties the list. */
void leftovers_remove(struct leftovers *leftovers);
