/* What profd needs of a host. The daemon refuses to start by these facts; profctl explains them. */
#pragma once

#include <stdbool.h>

#define NEEDS_OLDEST_KERNEL "6.1.36"
#define NEEDS_MACHINE "x86_64"
#define NEEDS_BTF_IN_SYSFS "kernel/btf/vmlinux"
#define NEEDS_BTF_REMEDY "boot a kernel built with CONFIG_DEBUG_INFO_BTF=y, with /sys mounted"

/* @release and @version are uname()'s: Debian gives the upstream patch level only in the latter. */
bool needs_accept_kernel(const char *release, const char *version);
