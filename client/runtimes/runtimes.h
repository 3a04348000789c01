/*
 * Starts the command of "profctl report -- COMMAND" so that its runtime names the code it compiles,
 * and removes the files that this causes. docs/runtimes.md lists what is set.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

struct launch {
	char **argv;
	char **environment;
	char *mark; /* an entry of @environment that tells this run's processes; may be NULL */
	bool maps_at_exit; /* the command itself writes a perf map that nobody else asked for */
	struct janitor *janitor;
};

/* With @as_typed nothing is changed. */
struct launch *launch_new(char *const *command, bool as_typed);

/* Call it before the command, which is process @pid, runs. */
bool launch_watch(struct launch *launch, pid_t pid, GError **error);

/* Removes the files, so the daemon must have answered by now. */
void launch_free(struct launch *launch);
