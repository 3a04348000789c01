/* The loaded BPF object: its programs, its maps and the settings that they read. */
#pragma once

#include "bpf/shared.h"
#include "daemon/capture/losses.h"

#include <bpf/bpf.h>

#include "profd.skel.h"

/* Loads the programs and attaches those that follow fork, exec and exit. */
struct profd_bpf *programs_load(const struct capture_options *options, GError **error);

/* Brings the counters that the kernel side keeps up to date in @losses. */
void programs_read_losses(const struct profd_bpf *bpf, struct losses *losses);

uint64_t programs_run_ns(const struct profd_bpf *bpf);

/* How long programs have run, by their own reading of the clock. */
uint64_t programs_timed_ns(const struct profd_bpf *bpf, enum bpf_cost kind);

uint64_t programs_map_bytes(const struct profd_bpf *bpf, const char *proc_root);

/* Asks the kernel for "name+0xoffset/0xsize [module]". For one thread at a time. */
const char *programs_name_kernel_address(struct profd_bpf *bpf, uint64_t addr);

/* Deletes the keys of a hash map for which @keep, if given, returns false. */
void map_prune(const struct bpf_map *map, bool (*keep)(const void *key, void *data), void *data);
