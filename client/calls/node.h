/*
 * "profctl calls -- node app.js". A preloaded script (node_preload.js) reads V8's counters and its
 * sampler from inside the program, so this needs no daemon and no privilege.
 */
#pragma once

#include "daemon/profile/calls.h"

#include <sys/types.h>

/* Whether @argv starts Node, by its name or by the "#!" line of a script. */
bool node_calls_wanted(char *const *argv);

/*
 * Runs @argv until it ends, is interrupted, or @duration_ns (0: no limit) have passed. The table
 * has the functions that match @globs; with NULL or none, all of the program's own. It says on
 * stderr how the command ended.
 */
struct call_table *node_calls_run(char *const *argv, char *const *globs, uint64_t duration_ns,
				  GError **error);

/* If @pid runs Node, a sentence on how to count its JavaScript; else NULL. */
const char *node_calls_hint(pid_t pid);
