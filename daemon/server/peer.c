#include "daemon/server/peer.h"

#include <errno.h>
#include <glib.h>
#include <string.h>
#include <sys/socket.h>

static bool has_supplementary_group(int fd, gid_t group)
{
	socklen_t size = 0;

	/* With no room at all this succeeds only for a peer that has no such groups. */
	if (getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, NULL, &size) == 0 || errno != ERANGE)
		return false;

	g_autofree gid_t *groups = g_malloc(size);

	if (getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, groups, &size) < 0)
		return false;
	for (size_t i = 0; i < size / sizeof(gid_t); i++)
		if (groups[i] == group)
			return true;
	return false;
}

/*
 * How many PID namespaces a process is in, or 0 if it is gone. Unlike the link in ns/, the NSpid
 * line can be read without the right to ptrace the process.
 */
static unsigned int pid_namespace_depth(const char *process)
{
	g_autofree char *path = g_strdup_printf("/proc/%s/status", process);
	g_autofree char *status = NULL;
	unsigned int depth = 0;

	if (!g_file_get_contents(path, &status, NULL, NULL))
		return 0;

	const char *line = strstr(status, "\nNSpid:");

	if (!line)
		return 1;
	for (line++; *line && *line != '\n'; line++)
		depth += *line == '\t';
	return depth;
}

static bool is_in_other_pid_namespace(pid_t pid)
{
	g_autofree char *name = g_strdup_printf("%d", pid);

	/* A process with a PID here is in this namespace or below it, so its depth decides. */
	return pid == 0 || pid_namespace_depth(name) != pid_namespace_depth("self");
}

bool peer_identify(int fd, gid_t privileged_group, struct peer *peer)
{
	struct ucred credentials;
	socklen_t size = sizeof(credentials);

	if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &credentials, &size) < 0)
		return false;

	bool member = privileged_group != PEER_NO_GROUP &&
		      (credentials.gid == privileged_group ||
		       has_supplementary_group(fd, privileged_group));

	*peer = (struct peer){
		.pid = credentials.pid,
		.uid = credentials.uid,
		.gid = credentials.gid,
		.privileged_group = privileged_group,
		.privileged = credentials.uid == 0 || member,
		.other_pid_namespace = is_in_other_pid_namespace(credentials.pid),
	};
	return true;
}
