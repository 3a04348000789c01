/* Serves a Varlink service on a listening socket, from the default main context. */
#pragma once

#include "daemon/server/connection.h"

#define SERVER_DEFAULT_STALL_S 10

struct server;

struct server_options {
	gid_t privileged_group; /* or PEER_NO_GROUP */
	struct connection_timeouts timeouts;
	struct user_limits privileged;
	struct user_limits ordinary;
};

/* The limits of docs/protocol.md, for clients that may stall for @stall_s. */
void server_options_init(struct server_options *options, unsigned int stall_s);

/* @service must outlive the server. @listening_fd is non-blocking, and is used only by the loop. */
struct server *server_new(const struct service *service, int listening_fd,
			  const struct server_options *options, GError **error);

/* Takes the group and the timeouts. A new group hangs up on the members of the old one. */
void server_reconfigure(struct server *server, const struct server_options *options);

/* Hangs up on every client, then waits for the calls that are running. */
void server_free(struct server *server);
