/* What profctl says on stderr, and the exit status that goes with it. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define CLIENT_ERROR (client_error_quark())
GQuark client_error_quark(void);

enum client_error {
	CLIENT_ERROR_FAILED,
	CLIENT_ERROR_USAGE,
	CLIENT_ERROR_NO_MATCH,
	CLIENT_ERROR_FINDING,	/* one that --fail-on names */
	CLIENT_ERROR_NO_DAEMON, /* nothing listens on the socket */
};

/* These set @error and return false. */
bool fail(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);
bool fail_usage(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Turns *@error, a library's refusal of an option's value, into a usage error. Returns false. */
bool blame_usage(GError **error);

/* Whether the selection matched nothing, in the daemon or in a file. @error may be NULL. */
bool error_is_no_match(const GError *error);

int error_exit_status(const GError *error);

/* Prints one line on stderr, whatever the names in it hold. */
void notice(const char *format, ...) G_GNUC_PRINTF(1, 2);
