#include "daemon/capture/waits/descriptor.h"

#include "daemon/capture/kernel/record.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <sys/stat.h>
#include <sys/un.h>

enum lock_kind descriptor_kind(const struct descriptor *descriptor)
{
	if (S_ISSOCK(descriptor->mode))
		return LOCK_SOCKET;
	return S_ISFIFO(descriptor->mode) ? LOCK_PIPE : LOCK_FILE;
}

static char *describe_internet(const struct descriptor *socket)
{
	bool has_peer = socket->peer_port != 0, is_v6 = socket->family == AF_INET6;
	const char *protocol = socket->type == SOCK_STREAM  ? "tcp"
			       : socket->type == SOCK_DGRAM ? "udp"
							    : "ip";
	char address[INET6_ADDRSTRLEN] = "";

	inet_ntop(socket->family, has_peer ? socket->peer_addr : socket->local_addr, address,
		  sizeof(address));
	return g_strdup_printf("%s %s%s%s%s:%u", protocol, has_peer ? "" : "listening on ",
			       is_v6 ? "[" : "", address, is_v6 ? "]" : "",
			       has_peer ? socket->peer_port : socket->local_port);
}

static char *describe_unix(const struct descriptor *socket)
{
	const struct name_list *path = &socket->path;
	GString *text = g_string_new("unix");
	bool listening = socket->state == TCP_LISTEN;

	if (listening)
		g_string_append(text, " listening on");
	if (path->size)
		g_string_append_printf(text, " %s%.*s", path->complete ? "" : "@",
				       (int)MIN(path->size, sizeof(struct sockaddr_un)),
				       path->names);
	if (socket->peer_pid && !listening)
		g_string_append_printf(text, " (PID %u)", socket->peer_pid);
	return g_string_free(text, false);
}

char *descriptor_describe(const struct descriptor *descriptor)
{
	const struct name_list *path = &descriptor->path;

	if (S_ISSOCK(descriptor->mode)) {
		if (descriptor->family == AF_INET || descriptor->family == AF_INET6)
			return describe_internet(descriptor);
		if (descriptor->family == AF_UNIX)
			return describe_unix(descriptor);
		return descriptor->family == AF_NETLINK
			       ? g_strdup("netlink")
			       : g_strdup_printf("address family %u", descriptor->family);
	}
	/* What has no path is named as in /proc/PID/fd, or by its kind, as "[eventfd]" is. */
	if (S_ISFIFO(descriptor->mode) && !path->complete)
		return g_strdup_printf("pipe:[%llu]", descriptor->inode);
	if (!path->complete && strnlen(path->names, path->size) + 1 == path->size)
		return g_strdup(path->names);
	return name_list_join(path);
}
