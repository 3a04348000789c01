/*
 * Leaves the process able to compute, to read the descriptors that it is sent, and to answer on its
 * socket. Every other system call fails with EPERM.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

bool sandbox_enter(size_t memory_limit_bytes, GError **error);
