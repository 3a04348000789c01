#include "client/terminal.h"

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
