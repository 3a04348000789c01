/*
 * A profd for one profctl alone, where no other runs. It samples only what is attached to, is out
 * of reach of the terminal's signals, and ends with profctl however that ends.
 */
#pragma once

#include "client/remote.h"

struct private_daemon;

/* On success *@remote is the only connection that the daemon will ever have. */
struct private_daemon *private_daemon_start(struct remote **remote, GError **error);

/* Stops the daemon, and waits for it. */
void private_daemon_free(struct private_daemon *daemon);
