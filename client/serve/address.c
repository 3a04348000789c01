#include "client/serve/address.h"

#include "client/cli/errors.h"

#include <arpa/inet.h>
#include <errno.h>
#include <unistd.h>

#define BACKLOG 128

static bool parse_host(const char *host, uint16_t port, union address *address)
{
	if (*host == '[' && g_str_has_suffix(host, "]")) {
		g_autofree char *bare = g_strndup(host + 1, strlen(host) - 2);

		address->v6 = (struct sockaddr_in6){AF_INET6, htons(port)};
		return inet_pton(AF_INET6, bare, &address->v6.sin6_addr) == 1;
	}
	address->v4 = (struct sockaddr_in){AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
	return !*host || g_ascii_strcasecmp(host, "localhost") == 0 ||
	       inet_pton(AF_INET, host, &address->v4.sin_addr) == 1;
}

bool address_parse(const char *text, union address *address, GError **error)
{
	const char *colon = strrchr(text, ':');
	g_autofree char *host = g_strndup(text, colon ? colon - text : 0);
	uint64_t port;

	if (g_ascii_string_to_unsigned(colon ? colon + 1 : text, 10, 0, G_MAXUINT16, &port, NULL) &&
	    parse_host(host, port, address))
		return true;
	return fail_usage(error,
			  "--listen cannot be \"%s\"; give an IP address and a port, as in "
			  "127.0.0.1:6161 or [::1]:6161",
			  text);
}

bool address_is_loopback(const union address *address)
{
	if (address->any.sa_family == AF_INET6)
		return IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr);
	return ntohl(address->v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

bool address_host_is_loopback(const char *host)
{
	union address address;

	return (parse_host(host, 0, &address) ||
		(strchr(host, ':') && address_parse(host, &address, NULL))) &&
	       address_is_loopback(&address);
}

char *address_format(const union address *address)
{
	char host[INET6_ADDRSTRLEN];

	if (address->any.sa_family == AF_INET6)
		return g_strdup_printf(
			"[%s]:%u", inet_ntop(AF_INET6, &address->v6.sin6_addr, host, sizeof(host)),
			ntohs(address->v6.sin6_port));
	return g_strdup_printf("%s:%u",
			       inet_ntop(AF_INET, &address->v4.sin_addr, host, sizeof(host)),
			       ntohs(address->v4.sin_port));
}

static bool set_option(int fd, int level, int name, int value)
{
	return setsockopt(fd, level, name, &value, sizeof(value)) == 0;
}

int address_listen(union address *address, GError **error)
{
	bool is_v6 = address->any.sa_family == AF_INET6;
	socklen_t size = is_v6 ? sizeof(address->v6) : sizeof(address->v4);
	g_autofree char *text = address_format(address);
	int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	/* [::] takes IPv4 too, whatever the host's default. */
	if (fd >= 0 && set_option(fd, SOL_SOCKET, SO_REUSEADDR, true) &&
	    (!is_v6 || set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, false)) &&
	    bind(fd, &address->any, size) == 0 && listen(fd, BACKLOG) == 0 &&
	    getsockname(fd, &address->any, &size) == 0)
		return fd;
	fail(error, "cannot listen on %s: %s; choose another address with --listen", text,
	     g_strerror(errno));
	if (fd >= 0)
		close(fd);
	return -1;
}
