/* The reply that node_preload.js describes, as a table. The program could have forged it. */
#pragma once

#include "daemon/profile/calls.h"

#define NODE_MAX_REPLY_BYTES ((size_t)256 << 20)

/* @globs as for node_calls_run(). */
struct call_table *node_table_read(GBytes *reply, char *const *globs, GError **error);
