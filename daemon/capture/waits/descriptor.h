/* Puts into words what a file descriptor leads to. */
#pragma once

#include "bpf/shared.h"
#include "daemon/profile/profile.h"

enum lock_kind descriptor_kind(const struct descriptor *descriptor);

/* "/var/log/x", "pipe:[4711]", "tcp 10.0.0.2:5432", "unix /run/x.sock (PID 7)". To be freed. */
char *descriptor_describe(const struct descriptor *descriptor);
