#include "daemon/capture/timeline/cgroups.h"

#include "daemon/capture/kernel/record.h"

#define CONTAINER_ID_DIGITS 64

/*
 * Under systemd a runtime names its cgroup "docker-ID.scope", "cri-containerd-ID.scope" or
 * "libpod-ID.scope", and otherwise just "ID". conmon only watches its container, from outside.
 */
static char *container_in(const char *name)
{
	const char *dash = strrchr(name, '-');
	const char *id = dash ? dash + 1 : name;
	size_t digits = strspn(id, "0123456789abcdef");

	if (digits != CONTAINER_ID_DIGITS || (id[digits] && id[digits] != '.') ||
	    strstr(name, "conmon-"))
		return NULL;
	return g_strndup(id, digits);
}

struct cgroup_label *cgroup_label_new(const char *path)
{
	struct cgroup_label *label = g_rc_box_new0(struct cgroup_label);
	g_auto(GStrv) names = g_strsplit(path, "/", 0);

	label->path = g_strdup(path);
	/* The innermost unit, but not one of a systemd inside a container. */
	for (char **name = names; *name && !label->container; name++) {
		if (g_str_has_suffix(*name, ".service") || g_str_has_suffix(*name, ".scope")) {
			g_free(label->unit);
			label->unit = g_strdup(*name);
		}
		label->container = container_in(*name);
	}
	return label;
}

static void cgroup_label_clear(void *data)
{
	struct cgroup_label *label = data;

	g_free(label->path);
	g_free(label->unit);
	g_free(label->container);
}

void cgroup_label_release(void *label)
{
	if (label)
		g_rc_box_release_full(label, cgroup_label_clear);
}

GHashTable *cgroups_new(void)
{
	return g_hash_table_new_full(NULL, NULL, NULL, cgroup_label_release);
}

void cgroups_add(GHashTable *cgroups, const struct cgroup_record *record)
{
	g_autofree char *path = name_list_join(&record->path);

	g_hash_table_insert(cgroups, GSIZE_TO_POINTER(record->id), cgroup_label_new(path));
}

struct cgroup_label *cgroups_find(GHashTable *cgroups, uint64_t id)
{
	return g_hash_table_lookup(cgroups, GSIZE_TO_POINTER(id));
}
