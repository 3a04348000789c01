/* What the kernel says the daemon and its workers use. A process that is gone uses nothing. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct memory_usage {
	uint64_t resident_bytes;
	uint64_t anonymous_bytes; /* of those, the ones that the kernel cannot read in again */
};

struct memory_usage usage_read_memory(pid_t pid);
uint64_t usage_read_cpu_ns(pid_t pid);

/* Of those of @pids that are not 0, and of all the children that have ended. */
uint64_t usage_read_workers_cpu_ns(const pid_t *pids, size_t n_pids);

bool usage_count_descriptors(uint64_t *count);
