/* Merges the BPF rings and every CPU's perf notices into one stream, in order of time. */
#pragma once

#include "daemon/capture/kernel/timers.h"

struct feed;

struct mapping_notice {
	uint64_t time_ns;
	uint32_t pid;
	uint64_t start_addr;
	uint64_t end_addr;
	uint64_t file_offset;
	dev_t device;
	uint64_t inode;
	const char *path;
};

/* What they are given lasts for the call. */
struct feed_handlers {
	void (*record)(void *context, const struct record_header *record, size_t size);
	void (*mapped)(void *context, const struct mapping_notice *mapping);
	void (*forked)(void *context, uint32_t parent_pid, uint32_t child_pid);
	void (*image_replaced)(void *context, uint32_t pid);
	void (*notices_lost)(void *context, uint64_t count); /* 0 when the count is not yet known */
	void (*kernel_code_changed)(void *context, uint64_t start_addr, uint64_t end_addr);
};

/* A ring that fills up, or has urgent news, wakes @epoll_fd. */
struct feed *feed_new(struct profd_bpf *bpf, struct timers *timers, int epoll_fd, GError **error);
void feed_free(struct feed *feed);

/* Hands over everything up to @until_ns, which must be past. */
void feed_drain(struct feed *feed, uint64_t until_ns, const struct feed_handlers *handlers,
		void *context);
