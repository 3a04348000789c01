#include "daemon/profile/selection.h"

#include "daemon/profile/selection_names.h"

#include <fnmatch.h>
#include <string.h>

void selection_copy(struct selection *to, const struct selection *from)
{
	*to = *from;
	to->comm = g_strdup(from->comm);
	to->cmdline = g_strdup(from->cmdline);
	to->thread = g_strdup(from->thread);
	to->unit = g_strdup(from->unit);
	to->cgroup = g_strdup(from->cgroup);
	to->container = g_strdup(from->container);
	to->focus = g_strdupv(from->focus);
	to->skip = g_strdupv(from->skip);
}

void selection_clear(struct selection *selection)
{
	g_free(selection->comm);
	g_free(selection->cmdline);
	g_free(selection->thread);
	g_free(selection->unit);
	g_free(selection->cgroup);
	g_free(selection->container);
	g_strfreev(selection->focus);
	g_strfreev(selection->skip);
	*selection = (struct selection){0};
}

/* A name pasted from a report matches itself, even one like "worker [3]". */
bool selection_glob_matches(const char *glob, const char *text)
{
	return !glob || (text && (g_str_equal(glob, text) || fnmatch(glob, text, 0) == 0));
}

/* People type "systemd-journald"; the kernel knows it as "systemd-journal". */
static bool comm_matches(const char *glob, const char *comm)
{
	return selection_glob_matches(glob, comm) ||
	       (comm && strlen(comm) == SELECTION_COMM_MAX_LENGTH && g_str_has_prefix(glob, comm));
}

static bool unit_matches(const char *glob, const char *unit)
{
	if (selection_glob_matches(glob, unit))
		return true;

	g_autofree char *service = g_strconcat(glob, ".service", NULL);

	return selection_glob_matches(service, unit);
}

const char *selection_trim_cgroup(const char *path, size_t *length)
{
	static const char mount_point[] = "/sys/fs/cgroup";

	if (g_str_has_prefix(path, mount_point))
		path += strlen(mount_point);
	path += strspn(path, "/");
	*length = strlen(path);
	while (*length > 0 && path[*length - 1] == '/')
		--*length;
	return path;
}

static bool cgroup_matches(const char *ancestor, const char *cgroup)
{
	size_t length;

	if (!ancestor)
		return true;
	if (!cgroup)
		return false;
	ancestor = selection_trim_cgroup(ancestor, &length);
	cgroup += strspn(cgroup, "/");
	return length == 0 || (strncmp(ancestor, cgroup, length) == 0 &&
			       (cgroup[length] == '\0' || cgroup[length] == '/'));
}

static bool container_matches(const char *prefix, const char *container)
{
	return !prefix || (container && g_str_has_prefix(container, prefix));
}

bool selection_matches_labels(const struct selection *selection,
			      const struct profile_process *process)
{
	return comm_matches(selection->comm, process->comm) &&
	       unit_matches(selection->unit, process->unit) &&
	       cgroup_matches(selection->cgroup, process->cgroup) &&
	       container_matches(selection->container, process->container);
}

/* Such a command line matches its own glob, in profctl and in the sudo or shell that ran it. */
static bool cmdline_asks_for(const char *cmdline, const char *glob)
{
	const char *option = strstr(cmdline, "--cmdline");

	return option && strstr(option, glob);
}

bool selection_matches_cmdline(const struct selection *selection, const char *cmdline)
{
	if (selection->cmdline && cmdline && cmdline_asks_for(cmdline, selection->cmdline))
		return false;
	return selection_glob_matches(selection->cmdline, cmdline);
}

bool selection_matches_thread(const struct selection *selection, uint32_t tid, const char *name)
{
	return (!selection->tid || selection->tid == tid) && comm_matches(selection->thread, name);
}

bool selection_matches_state(const struct selection *selection, enum thread_state state)
{
	uint32_t states = selection->states;

	if (states & (1U << STATE_RUNNING))
		states |= 1U << STATE_SPINNING;
	if (states & (1U << STATE_BLOCKED))
		states |= 1U << STATE_WAITING;
	return !states || (states & (1U << state));
}

static bool parse_state(const char *name, uint32_t *states, GError **error)
{
	for (enum thread_state state = 0; state < N_THREAD_STATES; state++) {
		if (g_str_equal(name, thread_state_name(state))) {
			*states |= 1U << state;
			return true;
		}
	}
	g_set_error(error, PROFILE_ERROR, PROFILE_ERROR_INVALID,
		    "unknown state '%s'; choose from running, runnable, blocked, spinning, waiting",
		    name);
	return false;
}

bool selection_parse_states(const char *list, uint32_t *states, GError **error)
{
	g_auto(GStrv) names = g_strsplit(list, ",", -1);
	uint32_t parsed = 0;

	if (!names[0])
		return parse_state("", &parsed, error);
	for (char **name = names; *name; name++) {
		if (!parse_state(g_strstrip(*name), &parsed, error))
			return false;
	}
	*states = parsed;
	return true;
}
