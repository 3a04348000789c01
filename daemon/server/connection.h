/*
 * One client's connection: a state machine on the main loop that reads a request, has it run and
 * writes the reply, then starts on the next. It never blocks, and every state has a deadline.
 */
#pragma once

#include "daemon/server/scheduler.h"
#include "daemon/server/varlink.h"

struct connection;

struct connection_timeouts {
	unsigned int stall_ms; /* to finish a request, or to take more of a reply */
	unsigned int idle_ms;  /* between calls, without a session */
	unsigned int call_ms;  /* to get a reply, and again to read all of it */
};

/* What connections share. It outlives them. */
struct connection_host {
	const struct service *service;
	struct connection_timeouts timeouts;
	void (*complain)(void *data, const struct peer *peer, const char *message);
	void (*closed)(void *data, struct connection *connection);
	void *data;
};

/* Takes @fd, which is non-blocking, and one admission to @account. It frees itself. */
struct connection *connection_new(const struct connection_host *host, int fd,
				  const struct peer *peer, struct account *account);

const struct peer *connection_get_peer(const struct connection *connection);

/* Hangs up, and calls the host's @closed. A call that is running is left to end by itself. */
void connection_close(struct connection *connection);

/* Sends @error if the socket has room for it: a last word before hanging up. */
void connection_send_refusal(int fd, const struct service *service, const GError *error);
