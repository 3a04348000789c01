#include "daemon/server/server.h"

#include "daemon/server/protocol.h"

#include <errno.h>
#include <glib-unix.h>
#include <sys/socket.h>

#define ACCEPTS_PER_ROUND 16
#define ACCEPT_PAUSE_MS 250
#define COMPLAINTS_PER_PERIOD 20
#define COMPLAINT_PERIOD_S 60
#define IDLE_STALLS 6

struct server {
	struct connection_host host;
	gid_t privileged_group;
	int listening_fd;
	unsigned int accept_source; /* watches the socket, or ends a pause */
	struct scheduler *scheduler;
	GHashTable *connections;

	unsigned int n_complaints; /* in this period */
	unsigned int complaint_timer;
};

void server_options_init(struct server_options *options, unsigned int stall_s)
{
	*options = (struct server_options){
		.privileged_group = PEER_NO_GROUP,
		.timeouts = {.stall_ms = stall_s * 1000,
			     .idle_ms = stall_s * 1000 * IDLE_STALLS,
			     .call_ms = PROTOCOL_CALL_TIMEOUT_MS},
		.privileged = {.connections = 256,
			       .class_connections = 512,
			       .calls = 2,
			       .class_calls = 3,
			       .reply_bytes = PROTOCOL_MAX_REPLY_BYTES},
		.ordinary = {.connections = 16,
			     .class_connections = 256,
			     .calls = 1,
			     .class_calls = 2,
			     .reply_bytes = (size_t)64 << 20},
	};
}

static void server_end_complaint_period(void *data)
{
	struct server *server = data;

	if (server->n_complaints > COMPLAINTS_PER_PERIOD)
		g_message("%u more lines about clients were left out of the log",
			  server->n_complaints - COMPLAINTS_PER_PERIOD);
	server->n_complaints = 0;
	server->complaint_timer = 0;
}

/* Any user can cause these lines, so they are rationed. */
static bool server_may_complain(struct server *server)
{
	if (!server->complaint_timer)
		server->complaint_timer = g_timeout_add_once(COMPLAINT_PERIOD_S * 1000,
							     server_end_complaint_period, server);
	return ++server->n_complaints <= COMPLAINTS_PER_PERIOD;
}

static void server_complain(void *server, const struct peer *peer, const char *message)
{
	if (server_may_complain(server))
		g_message("client with PID %d, UID %u: %s", peer->pid, peer->uid, message);
}

static void server_forget(void *data, struct connection *connection)
{
	struct server *server = data;

	g_hash_table_remove(server->connections, connection);
}

static void server_admit(struct server *server, int fd)
{
	g_autoptr(GError) error = NULL;
	struct peer peer;

	if (!peer_identify(fd, server->privileged_group, &peer)) {
		close(fd);
		return;
	}

	struct account *account = scheduler_admit(server->scheduler, &peer, &error);

	if (!account) {
		server_complain(server, &peer, error->message);
		connection_send_refusal(fd, server->host.service, error);
		close(fd);
		return;
	}
	g_hash_table_add(server->connections, connection_new(&server->host, fd, &peer, account));
}

static void server_watch_socket(void *data);

static gboolean on_connectable(int listening_fd, G_GNUC_UNUSED GIOCondition condition, void *data)
{
	struct server *server = data;

	for (int i = 0; i < ACCEPTS_PER_ROUND; i++) {
		int fd = accept4(listening_fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
		int cause = errno;

		if (fd >= 0) {
			server_admit(server, fd);
			continue;
		}
		if (cause == EAGAIN || cause == EINTR || cause == ECONNABORTED)
			break;
		/* The client stays in the backlog, so watching on would spin. */
		if (server_may_complain(server))
			g_message("cannot accept a client: %s; raise the daemon's limits",
				  g_strerror(cause));
		server->accept_source =
			g_timeout_add_once(ACCEPT_PAUSE_MS, server_watch_socket, server);
		return G_SOURCE_REMOVE;
	}
	return G_SOURCE_CONTINUE;
}

static void server_watch_socket(void *data)
{
	struct server *server = data;

	server->accept_source =
		g_unix_fd_add(server->listening_fd, G_IO_IN, on_connectable, server);
}

struct server *server_new(const struct service *service, int listening_fd,
			  const struct server_options *options, GError **error)
{
	struct scheduler *scheduler =
		scheduler_new(&options->privileged, &options->ordinary, error);

	if (!scheduler)
		return NULL;

	struct server *server = g_new0(struct server, 1);

	server->host = (struct connection_host){service, options->timeouts, server_complain,
						server_forget, server};
	server->privileged_group = options->privileged_group;
	server->listening_fd = listening_fd;
	server->scheduler = scheduler;
	server->connections = g_hash_table_new(NULL, NULL);
	server_watch_socket(server);
	return server;
}

void server_reconfigure(struct server *server, const struct server_options *options)
{
	g_autoptr(GList) connections = g_hash_table_get_keys(server->connections);

	server->host.timeouts = options->timeouts;
	if (server->privileged_group == options->privileged_group)
		return;
	server->privileged_group = options->privileged_group;
	for (GList *link = connections; link; link = link->next) {
		const struct peer *peer = connection_get_peer(link->data);

		if (peer->privileged && peer->uid != 0)
			connection_close(link->data);
	}
}

void server_free(struct server *server)
{
	if (!server)
		return;
	g_source_remove(server->accept_source);
	g_list_free_full(g_hash_table_get_keys(server->connections),
			 (GDestroyNotify)connection_close);
	scheduler_free(server->scheduler);
	g_clear_handle_id(&server->complaint_timer, g_source_remove);
	server_end_complaint_period(server);
	g_hash_table_unref(server->connections);
	g_free(server);
}
