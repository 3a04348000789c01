/* Keeps the labels of processes and threads up to date, taking their lock only for a change. */
#pragma once

#include "daemon/capture/kernel/record.h"
#include "daemon/capture/timeline/identity.h"

/* @cgroups is a table from cgroups_new(). */
void labels_update(GMutex *lock, struct thread *thread, const struct record *record,
		   GHashTable *cgroups, struct texts *texts);

void labels_set_ancestors(GMutex *lock, struct process *process, const struct process *parent);
void labels_forget_titles(GMutex *lock, struct process *process);
