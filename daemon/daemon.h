/* The daemon's life: its parts are started in order, serve until a signal, and stop in reverse. */
#pragma once

#include "daemon/config.h"

struct daemon_options {
	const char *socket_path;
	const char *state_dir;
	bool on_demand;
	const struct config *config; /* as of the start */
	/* Reads the settings again, for SIGHUP. */
	struct config *(*load_config)(const void *context, GError **error);
	const void *context;
};

/* Returns true after SIGTERM or SIGINT, and false if the daemon could not start. */
bool daemon_run(const struct daemon_options *options, GError **error);
