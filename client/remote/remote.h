/* A connection to the daemon. Whatever the daemon does, every call returns in a bounded time. */
#pragma once

#include "daemon/server/protocol.h"

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* For a method that the daemon answers at once, and for one that waits its turn and works. */
#define REMOTE_QUICK_TIMEOUT_MS 10000
#define REMOTE_QUERY_TIMEOUT_MS (PROTOCOL_CALL_TIMEOUT_MS + REMOTE_QUICK_TIMEOUT_MS)

struct remote;

/* @option if it is set, else $PROFD_SOCKET, else the default. */
const char *remote_choose_socket(const char *option);

/* Fails with CLIENT_ERROR_NO_DAEMON where nothing listens. */
struct remote *remote_connect(const char *socket_path, GError **error);

/* The same, but where nothing listens it succeeds, and *@remote is NULL. */
bool remote_try_connect(const char *socket_path, struct remote **remote, GError **error);

/* Takes @fd, a connected socket. Errors speak of @name. */
struct remote *remote_new(int fd, const char *name);

void remote_free(struct remote *remote);
typedef struct remote remote_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(remote_t, remote_free)

/* From any thread: makes the call in progress fail, and all later ones. Accepts NULL. */
void remote_interrupt(const struct remote *remote);

/* The PID of the process that listens, or 0 if it is outside this PID namespace. */
pid_t remote_get_peer_pid(const struct remote *remote);

/* Names the peer in later errors. */
void remote_set_name(struct remote *remote, const char *name);

/* Calls fail from the moment that the peer of the socket @client_fd hangs up. */
void remote_call_for(struct remote *remote, int client_fd);

/* The Varlink error with which the last call was answered, or NULL. */
const char *remote_get_refusal(const struct remote *remote);

/* Takes @parameters, which may be NULL. Returns those of the reply. */
json_t *remote_call(struct remote *remote, const char *method, json_t *parameters,
		    unsigned int timeout_ms, GError **error);

/* Tells a daemon that hangs from one that works, sooner than a query's timeout would. */
bool remote_ping(struct remote *remote, GError **error);

json_t *remote_get_status(struct remote *remote, GError **error);
