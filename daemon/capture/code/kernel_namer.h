/* Names kernel addresses. For one thread. */
#pragma once

#include "daemon/capture/code/module.h"

struct kernel_namer;
struct profd_bpf;

struct kernel_namer *kernel_namer_new(const char *proc_root, struct profd_bpf *bpf);
void kernel_namer_free(struct kernel_namer *namer);

/* Call before a batch. Returns whether kernel modules have come or gone since the last one. */
bool kernel_namer_refresh(struct kernel_namer *namer, bool bpf_changed);

/* NULL if the address has no name. */
struct site_name *kernel_namer_name(struct kernel_namer *namer, uint64_t addr);
