/* Waiting for Ctrl-C along with other descriptors. */
#pragma once

#include "client/process/child.h"

#include <glib.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/signalfd.h>

/* While this is open, SIGINT and SIGTERM are read from @fd instead of ending profctl. */
struct interrupts {
	int fd;
	sigset_t saved_mask;
};

bool interrupts_open(struct interrupts *interrupts, GError **error);
/* Does not block. */
bool interrupts_take(const struct interrupts *interrupts, struct signalfd_siginfo *signal);
void interrupts_close(const struct interrupts *interrupts);

/* Until @child ends or a signal comes. That is passed on, and the child has a moment to end. */
void interrupts_await_child(const struct interrupts *interrupts, const struct child *child);

bool becomes_readable(int fd, int timeout_ms);
