/*
 * Tells systemd that the daemon is alive, for as long as the main loop runs and the capture thread
 * goes round. Neither waits for the disk or for a target, so those cannot cause a restart.
 */
#pragma once

#include "daemon/capture/capture.h"

struct watchdog;

/* Runs on the default main context. NULL where no service manager asks for pings. */
struct watchdog *watchdog_new(struct capture *capture);
void watchdog_free(struct watchdog *watchdog);
