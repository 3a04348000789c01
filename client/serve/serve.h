/* profctl serve: the daemon's profiles and metrics over HTTP. See docs/monitoring.md. */
#pragma once

#include "client/cli/arguments.h"

#define SERVE_DEFAULT_ADDRESS "127.0.0.1:6161"

/* Returns after SIGTERM or SIGINT. */
bool serve_run(const struct arguments *arguments, GError **error);
