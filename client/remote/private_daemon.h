/*
 * A profd for one profctl alone, where no other runs. It samples only what is attached to, is out
 * of reach of the terminal's signals, and ends with profctl however that ends.
 */
#pragma once

#include "client/remote/remote.h"

#include <stdbool.h>

struct private_daemon;

/* Whether one can answer in place of the daemon that does not listen on @socket_path. */
bool private_daemon_can_stand_in(const char *socket_path, bool needs_past, GError **error);

/* On success @remotes has the only @count connections that the daemon will ever have. */
struct private_daemon *private_daemon_start(struct remote **remotes, size_t count, GError **error);

/* Stops the daemon, and waits for it. */
void private_daemon_free(struct private_daemon *daemon);
