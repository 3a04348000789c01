#include "client/process/interrupts.h"

#include "client/cli/errors.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

bool interrupts_open(struct interrupts *interrupts, GError **error)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	interrupts->fd = signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
	if (interrupts->fd < 0)
		return fail(error, "cannot watch for Ctrl-C: %s; raise the limit on open files",
			    g_strerror(errno));
	sigprocmask(SIG_BLOCK, &signals, &interrupts->saved_mask);
	return true;
}

bool interrupts_take(const struct interrupts *interrupts, struct signalfd_siginfo *signal)
{
	return read(interrupts->fd, signal, sizeof(*signal)) == sizeof(*signal);
}

void interrupts_close(const struct interrupts *interrupts)
{
	struct signalfd_siginfo signal;

	while (interrupts_take(interrupts, &signal))
		continue;
	close(interrupts->fd);
	sigprocmask(SIG_SETMASK, &interrupts->saved_mask, NULL);
}

bool becomes_readable(int fd, int timeout_ms)
{
	return poll(&(struct pollfd){fd, POLLIN}, 1, timeout_ms) > 0;
}

void interrupts_await_child(const struct interrupts *interrupts, const struct child *child)
{
	struct pollfd fds[] = {{child_get_fd(child), POLLIN}, {interrupts->fd, POLLIN}};
	struct signalfd_siginfo signal;

	TEMP_FAILURE_RETRY(poll(fds, G_N_ELEMENTS(fds), -1));
	if (!interrupts_take(interrupts, &signal))
		return;
	/* The terminal signals its whole foreground group, so the command has had that one. */
	if (signal.ssi_code != SI_KERNEL)
		kill(child_get_pid(child), (int)signal.ssi_signo);
	child_allow_to_end(child);
}
