/* The server's life, and that of its connections. Each has a thread, so none holds up another. */
#include "client/serve/serve.h"

#include "client/cli/errors.h"
#include "client/process/interrupts.h"
#include "client/remote/remote.h"
#include "client/serve/address.h"
#include "client/serve/routes.h"

#include <malloc.h>

#define MAX_CONNECTIONS 128U
#define MAX_CONNECTIONS_OF_ONE 64U
#define REQUEST_S 10U  /* to send a whole request, after connecting or the last response */
#define RESPONSE_S 60U /* to read a whole response */
#define TICK_MS 1000

struct server {
	struct routes routes;
	struct visitors visitors;
};

static void on_connection(void *data, struct MHD_Connection *connection, void **visitor,
			  enum MHD_ConnectionNotificationCode code)
{
	struct server *server = data;

	if (code == MHD_CONNECTION_NOTIFY_STARTED)
		*visitor = visitors_add(
			&server->visitors,
			MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)
				->connect_fd,
			REQUEST_S);
	else if (*visitor)
		visitors_remove(&server->visitors, g_steal_pointer(visitor));
}

/* *@request is the visitor, once the headers have come. */
static enum MHD_Result on_request(void *data, struct MHD_Connection *connection, const char *path,
				  const char *method, const char *version G_GNUC_UNUSED,
				  const char *body G_GNUC_UNUSED, size_t *body_size, void **request)
{
	struct server *server = data;

	/* To answer before the request is whole would end the connection. */
	if (!*request) {
		*request = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)
				   ->socket_context;
		return *request ? MHD_YES : MHD_NO;
	}
	if (*body_size) {
		*body_size = 0;
		return MHD_YES;
	}
	visitors_allow(&server->visitors, *request, 0);

	enum MHD_Result result =
		routes_respond(&server->routes, connection, *request, method, path);

	visitors_allow(&server->visitors, *request, RESPONSE_S);
	return result;
}

static void on_completed(void *data, struct MHD_Connection *connection G_GNUC_UNUSED,
			 void **request, enum MHD_RequestTerminationCode code G_GNUC_UNUSED)
{
	struct server *server = data;

	if (*request)
		visitors_allow(&server->visitors, *request, REQUEST_S);
}

/* The library's own log stays off: it could quote a request, and so a token. */
static struct MHD_Daemon *server_start(struct server *server, int fd)
{
	return MHD_start_daemon(
		MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL,
		NULL, on_request, server, MHD_OPTION_LISTEN_SOCKET, fd, MHD_OPTION_CONNECTION_LIMIT,
		MAX_CONNECTIONS, MHD_OPTION_PER_IP_CONNECTION_LIMIT, MAX_CONNECTIONS_OF_ONE,
		MHD_OPTION_NOTIFY_CONNECTION, on_connection, server, MHD_OPTION_NOTIFY_COMPLETED,
		on_completed, server, MHD_OPTION_END);
}

static bool server_run(struct server *server, union address *address, int interrupt_fd,
		       GError **error)
{
	int fd = address_listen(address, error);

	if (fd < 0)
		return false;

	struct MHD_Daemon *http = server_start(server, fd);
	g_autofree char *where = address_format(address);

	if (!http)
		return fail(error,
			    "cannot start serving on %s; raise the limits on threads and "
			    "open files",
			    where);
	notice("serving on http://%s %s", where,
	       server->routes.token ? "to those who bring the token"
				    : "to every user of this host; --token-file restricts that");
	while (!becomes_readable(interrupt_fd, TICK_MS))
		visitors_expire(&server->visitors);
	/* This hangs up on every client, which ends each wait. */
	MHD_stop_daemon(http);
	return true;
}

bool serve_run(const struct arguments *arguments, GError **error)
{
	const char *listen = arguments_get(arguments, "listen") ?: SERVE_DEFAULT_ADDRESS;
	const char *token_path = arguments_get(arguments, "token-file");
	union address address;
	struct token token;
	struct server server = {.routes.token = token_path ? &token : NULL};
	struct interrupts interrupts;

	if (!address_parse(listen, &address, error))
		return false;
	if (!token_path && !address_is_loopback(&address))
		return fail_usage(error,
				  "%s is not a loopback address, so other hosts could read every "
				  "stack; add --token-file FILE",
				  listen);
	if ((token_path && !token_read(token_path, &token, error)) ||
	    !answers_open(&server.routes.answers,
			  remote_choose_socket(arguments_get(arguments, "socket")), error))
		return false;

	signal(SIGPIPE, SIG_IGN);
	/* Otherwise each thread's arena would keep the memory of the largest profile it had met. */
	mallopt(M_ARENA_MAX, 1);

	bool served = interrupts_open(&interrupts, error);

	if (served) {
		served = server_run(&server, &address, interrupts.fd, error);
		interrupts_close(&interrupts);
	}
	answers_close(&server.routes.answers);
	g_mutex_clear(&server.visitors.lock);
	return served;
}
