/* What profd needs of the host, checked so that a failure names its remedy. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* @release and @version are uname()'s: Debian gives the upstream patch level only in the latter. */
bool requirements_check_kernel(const char *release, const char *version, GError **error);

/* The running kernel, its BTF, /proc, and this process's privileges. */
bool requirements_check(const char *proc_root, GError **error);
