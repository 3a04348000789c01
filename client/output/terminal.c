#include "client/output/terminal.h"

#include <glib.h>
#include <sys/ioctl.h>
#include <unistd.h>

bool terminal_is_capable(int fd)
{
	const char *type = g_getenv("TERM");

	return isatty(fd) && type && *type && !g_str_equal(type, "dumb");
}

unsigned int terminal_get_width(int fd)
{
	struct winsize size;

	return ioctl(fd, TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
}

bool terminal_speaks_utf8(void)
{
	static const char *const variables[] = {"LC_ALL", "LC_CTYPE", "LANG"};

	for (size_t i = 0; i < G_N_ELEMENTS(variables); i++) {
		const char *locale = g_getenv(variables[i]);

		if (locale && *locale)
			return strcasestr(locale, "UTF-8") || strcasestr(locale, "utf8");
	}
	return false;
}

bool terminal_refuses_colour(void)
{
	return *(g_getenv("NO_COLOR") ?: "") != '\0';
}
