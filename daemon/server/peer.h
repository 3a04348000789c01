/* Who is at the other end of a connection, as the kernel recorded it at connect(). */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#define PEER_NO_GROUP ((gid_t)-1)

struct peer {
	pid_t pid; /* 0 when it is outside this PID namespace */
	uid_t uid;
	gid_t gid;
	gid_t privileged_group;	  /* that it was judged by, or PEER_NO_GROUP */
	bool privileged;	  /* root, or a member of the privileged group */
	bool other_pid_namespace; /* a PID means something else to it */
};

/* Fails, with errno set, if @fd is not a connected Unix socket. */
bool peer_identify(int fd, gid_t privileged_group, struct peer *peer);
