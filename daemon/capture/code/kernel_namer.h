/*
 * Names kernel addresses by asking the kernel. Unlike /proc/kallsyms, that has nothing to load or
 * keep, knows modules and BPF programs as they come and go, and works under kptr_restrict=2.
 */
#pragma once

#include "daemon/capture/code/module.h"

struct profd_bpf;

/* NULL if the address has no name. For one thread at a time. */
struct site_name *kernel_name_address(struct profd_bpf *bpf, struct texts *texts, uint64_t addr);

/* A number that changes when kernel modules are loaded or unloaded. */
guint kernel_modules_hash(const char *proc_root);
