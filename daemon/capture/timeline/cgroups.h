/* Cgroups by their ID, each with the systemd unit and the container that its path names. */
#pragma once

#include "bpf/shared.h"

#include <glib.h>
#include <stdint.h>

/* Never changes. Counted with g_rc_box_acquire() and cgroup_label_release(). */
struct cgroup_label {
	char *path;	 /* starts with "..." if the kernel side left out its outer levels */
	char *unit;	 /* may be NULL */
	char *container; /* may be NULL */
};

struct cgroup_label *cgroup_label_new(const char *path);
void cgroup_label_release(void *label);

/* A table of labels for the two functions below. */
GHashTable *cgroups_new(void);
void cgroups_add(GHashTable *cgroups, const struct cgroup_record *record);
struct cgroup_label *cgroups_find(GHashTable *cgroups, uint64_t id);
