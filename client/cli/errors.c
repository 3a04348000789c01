#include "client/cli/errors.h"

#include "client/render/render.h"
#include "daemon/profile/profile.h"

#define EXIT_USAGE 2
#define EXIT_NO_MATCH 3
#define EXIT_FINDING 4

G_DEFINE_QUARK(profctl_error, client_error)

bool fail(GError **error, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_propagate_error(error,
			  g_error_new_valist(CLIENT_ERROR, CLIENT_ERROR_FAILED, format, arguments));
	va_end(arguments);
	return false;
}

bool fail_usage(GError **error, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_propagate_error(error,
			  g_error_new_valist(CLIENT_ERROR, CLIENT_ERROR_USAGE, format, arguments));
	va_end(arguments);
	return false;
}

bool blame_usage(GError **error)
{
	if (error && *error) {
		(*error)->domain = CLIENT_ERROR;
		(*error)->code = CLIENT_ERROR_USAGE;
	}
	return false;
}

bool error_is_no_match(const GError *error)
{
	return g_error_matches(error, CLIENT_ERROR, CLIENT_ERROR_NO_MATCH) ||
	       g_error_matches(error, PROFILE_ERROR, PROFILE_ERROR_NO_MATCH);
}

int error_exit_status(const GError *error)
{
	if (g_error_matches(error, CLIENT_ERROR, CLIENT_ERROR_USAGE))
		return EXIT_USAGE;
	if (error_is_no_match(error))
		return EXIT_NO_MATCH;
	return g_error_matches(error, CLIENT_ERROR, CLIENT_ERROR_FINDING) ? EXIT_FINDING
									  : EXIT_FAILURE;
}

void notice(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *text = g_strdup_vprintf(format, arguments);
	va_end(arguments);

	g_autofree char *safe = render_escape(text);

	fprintf(stderr, "profctl: %s\n", safe);
}
