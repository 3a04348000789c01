/* A table of calls from the daemon, or from a private one where none runs. */
#pragma once

#include "daemon/profile/calls.h"

struct live_options {
	const char *socket_path;
	char *const *globs;
	bool per_thread;
	char *const *command; /* traced from its first call; NULL for @pid */
	uint32_t pid;
	uint64_t duration_ns; /* 0: until the command ends */
};

/* Ctrl-C or SIGTERM only ends the period, so the caller still gets what there is. */
struct call_table *live_trace(const struct live_options *options, GError **error);
