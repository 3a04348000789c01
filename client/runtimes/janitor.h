/*
 * A process that removes the files which profctl's flags make a runtime write. It does so when
 * profctl is done or dies, however that happens.
 */
#pragma once

#include <glib.h>
#include <sys/types.h>

struct janitor;

/*
 * It looks after the Node processes that have @mark, which may be NULL, in their environment, and
 * after the perf map that process @mapping_pid, unless 0, writes from now on.
 */
struct janitor *janitor_start(const char *mark, pid_t mapping_pid, GError **error);

/* Returns when the files are gone. */
void janitor_finish(struct janitor *janitor);
