#include "client/remote/remote.h"

#include "client/cli/errors.h"
#include "daemon/server/json_text.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define READ_BYTES ((size_t)256 << 10)

struct remote {
	int fd;
	int client_fd; /* -1: none */
	char *name;
	char *refusal;
	unsigned int timeout_ms; /* of the call in progress */
	int64_t deadline_us;
};

const char *remote_choose_socket(const char *option)
{
	const char *variable = g_getenv("PROFD_SOCKET");

	if (option)
		return option;
	return variable && *variable ? variable : PROTOCOL_DEFAULT_SOCKET;
}

struct remote *remote_new(int fd, const char *name)
{
	struct remote *remote = g_new0(struct remote, 1);

	remote->fd = fd;
	remote->client_fd = -1;
	remote_set_name(remote, name);
	return remote;
}

void remote_set_name(struct remote *remote, const char *name)
{
	g_free(remote->name);
	remote->name = g_strdup(name);
}

void remote_free(struct remote *remote)
{
	if (!remote)
		return;
	close(remote->fd);
	g_free(remote->name);
	g_free(remote->refusal);
	g_free(remote);
}

void remote_call_for(struct remote *remote, int client_fd)
{
	remote->client_fd = client_fd;
}

const char *remote_get_refusal(const struct remote *remote)
{
	return remote->refusal;
}

void remote_interrupt(const struct remote *remote)
{
	if (remote)
		shutdown(remote->fd, SHUT_RDWR);
}

pid_t remote_get_peer_pid(const struct remote *remote)
{
	struct ucred peer;
	socklen_t size = sizeof(peer);

	return getsockopt(remote->fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 ? peer.pid : 0;
}

static void set_connect_error(GError **error, const char *path, int cause)
{
	if (cause == ENOENT || cause == ECONNREFUSED)
		g_set_error(
			error, CLIENT_ERROR, CLIENT_ERROR_NO_DAEMON,
			"no daemon is listening on %s; start one with \"sudo systemctl start "
			"profd\", or name its socket with --socket; profctl doctor checks the host",
			path);
	else if (cause == EAGAIN)
		fail(error,
		     "the daemon on %s accepts no connections; check its log, and restart it",
		     path);
	else
		fail(error, "cannot connect to %s: %s; %s", path, g_strerror(cause),
		     cause == EACCES ? "run profctl as root, or check the rights on that path"
				     : "check --socket and $PROFD_SOCKET");
}

struct remote *remote_connect(const char *socket_path, GError **error)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	/* This bounds connect(), which waits while the daemon's backlog is full. */
	struct timeval timeout = {.tv_sec = REMOTE_QUICK_TIMEOUT_MS / 1000};

	if (g_strlcpy(address.sun_path, socket_path, sizeof(address.sun_path)) >=
	    sizeof(address.sun_path)) {
		set_connect_error(error, socket_path, ENAMETOOLONG);
		return NULL;
	}

	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout)) < 0 ||
	    connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0) {
		set_connect_error(error, socket_path, errno);
		if (fd >= 0)
			close(fd);
		return NULL;
	}

	g_autofree char *name = g_strconcat("the daemon on ", socket_path, NULL);

	return remote_new(fd, name);
}

bool remote_try_connect(const char *socket_path, struct remote **remote, GError **error)
{
	g_autoptr(GError) cause = NULL;

	*remote = remote_connect(socket_path, &cause);
	if (*remote || g_error_matches(cause, CLIENT_ERROR, CLIENT_ERROR_NO_DAEMON))
		return true;
	g_propagate_error(error, g_steal_pointer(&cause));
	return false;
}

static bool remote_await(const struct remote *remote, short events, GError **error)
{
	for (;;) {
		int64_t left_ms = (remote->deadline_us - g_get_monotonic_time()) / 1000;
		struct pollfd fds[] = {{remote->fd, events}, {remote->client_fd, POLLRDHUP}};

		if (poll(fds, G_N_ELEMENTS(fds), (int)MAX(left_ms, 0)) > 0)
			return !fds[1].revents || fail(error, "the client has hung up");
		if (left_ms <= 0)
			return fail(error,
				    "%s did not answer within %g s; see whether it is stopped or "
				    "starved, and restart it",
				    remote->name, remote->timeout_ms / 1000.0);
	}
}

/* A daemon that hangs up may have said why first, so it is for the reader to notice. */
static bool remote_send(const struct remote *remote, const char *bytes, size_t size, GError **error)
{
	while (size > 0) {
		if (!remote_await(remote, POLLOUT, error))
			return false;

		ssize_t sent = send(remote->fd, bytes, size, MSG_NOSIGNAL | MSG_DONTWAIT);

		if (sent < 0 && errno != EAGAIN)
			break;
		bytes += MAX(sent, 0);
		size -= MAX(sent, 0);
	}
	return true;
}

static bool fail_garbled(const struct remote *remote, GError **error)
{
	return fail(error,
		    "%s sent a reply that makes no sense; check that it is profd, and of the same "
		    "version as profctl",
		    remote->name);
}

/* Reads one message, with its NUL. */
static bool remote_receive(const struct remote *remote, GString *reply, GError **error)
{
	while (reply->len <= PROTOCOL_MAX_REPLY_BYTES) {
		size_t start = reply->len;

		if (!remote_await(remote, POLLIN, error))
			return false;
		g_string_set_size(reply, start + READ_BYTES);

		ssize_t size = recv(remote->fd, reply->str + start, READ_BYTES, MSG_DONTWAIT);

		if (size == 0 || (size < 0 && errno != EAGAIN))
			return fail(error,
				    "%s went away before it answered; check its log, and try again "
				    "once it runs",
				    remote->name);
		g_string_set_size(reply, start + MAX(size, 0));
		if (memchr(reply->str + start, '\0', reply->len - start))
			return true;
	}
	return fail_garbled(remote, error);
}

/* Report options are checked here before they are sent. */
static bool refusal_suggests_older_daemon(const char *name, const json_t *parameters)
{
	const char *parameter = json_string_value(json_object_get(parameters, "parameter"));

	return g_str_equal(name, "org.varlink.service.MethodNotFound") ||
	       g_strcmp0(parameter, "options") == 0;
}

static json_t *remote_unwrap(struct remote *remote, const char *text, GError **error)
{
	json_auto_t *reply = json_text_read(text);
	json_t *parameters = json_object_get(reply, "parameters");
	const char *name = json_string_value(json_object_get(reply, "error"));
	const char *message = json_string_value(json_object_get(parameters, "message"));

	if (!name && json_is_object(parameters))
		return json_incref(parameters);
	remote->refusal = g_strdup(name);
	if (!name || !message)
		fail_garbled(remote, error);
	else if (g_str_equal(name, PROTOCOL_INTERFACE ".NoMatch"))
		g_set_error_literal(error, CLIENT_ERROR, CLIENT_ERROR_NO_MATCH, message);
	else if (refusal_suggests_older_daemon(name, parameters))
		fail(error, "%s. If profd is older than profctl, run sudo systemctl restart profd",
		     message);
	else
		fail(error, "%s", message);
	return NULL;
}

json_t *remote_call(struct remote *remote, const char *method, json_t *parameters,
		    unsigned int timeout_ms, GError **error)
{
	json_auto_t *request = json_pack("{s:s, s:o*}", "method", method, "parameters", parameters);
	size_t length = json_dumpb(request, NULL, 0, JSON_COMPACT);
	g_autofree char *text = g_malloc0(length + 1);
	g_autoptr(GString) reply = g_string_new(NULL);

	json_dumpb(request, text, length, JSON_COMPACT);
	g_clear_pointer(&remote->refusal, g_free);
	remote->timeout_ms = timeout_ms;
	remote->deadline_us = g_get_monotonic_time() + (int64_t)timeout_ms * 1000;
	if (!remote_send(remote, text, length + 1, error) || !remote_receive(remote, reply, error))
		return NULL;
	return remote_unwrap(remote, reply->str, error);
}

bool remote_ping(struct remote *remote, GError **error)
{
	json_auto_t *info = remote_call(remote, "org.varlink.service.GetInfo", NULL,
					REMOTE_QUICK_TIMEOUT_MS, error);

	return info != NULL;
}

json_t *remote_get_status(struct remote *remote, GError **error)
{
	return remote_call(remote, PROTOCOL_INTERFACE ".Status", NULL, REMOTE_QUICK_TIMEOUT_MS,
			   error);
}
