/*
 * The uprobes of one trace. Where the kernel has uprobe_multi links, one link holds all the probes
 * in a file. Elsewhere each is a perf event, and takes some tens of milliseconds to remove.
 */
#pragma once

#include <bpf/libbpf.h>
#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct probe_point {
	uint64_t file_offset;
	uint64_t semaphore_offset; /* 0 for none */
	uint64_t cookie;
	bool is_never_hit; /* it is there for its semaphore */
};

bool probe_links_are_batched(void);

/* Readies the uprobe programs of @object, before it is loaded. */
void probe_links_prepare(struct bpf_object *object, bool batched);

struct probe_links *probe_links_new(const char *proc_root, pid_t pid, bool batched);
void probe_links_free(struct probe_links *links);

typedef struct probe_links probe_links;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(probe_links, probe_links_free)

/* Probes the file that @fd is open on. After a failure, some of the probes may be in. */
bool probe_links_add(struct probe_links *links, const struct bpf_program *program, int fd,
		     const struct probe_point *points, size_t n_points, GError **error);

/* Takes the breakpoints out of forked children. @idle is a program that does nothing. */
void probe_links_sweep(struct probe_links *links, const struct bpf_program *idle);

/* Puts the busiest probes of @program first in line for removal; other programs' go before. */
void probe_links_rank(struct probe_links *links, const struct bpf_program *program,
		      uint64_t (*hits)(uint64_t cookie, void *data), void *data);

/* Returns once no program runs from it any more. False if none was left. */
bool probe_links_remove_one(struct probe_links *links);
