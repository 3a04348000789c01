#include "client/output/progress.h"

#include "client/output/terminal.h"
#include "daemon/profile/duration.h"

#include <glib.h>
#include <stdio.h>
#include <unistd.h>

#define BAR_CELLS 30
#define DEFAULT_WIDTH 80
#define ERASE_REST_OF_LINE "\033[K"

char *progress_format(const char *verb, uint64_t done_ns, uint64_t total_ns, unsigned int width)
{
	double share = MIN((double)done_ns / (double)total_ns, 1.0);
	g_autofree char *total = duration_format(total_ns);
	g_autofree char *filled = g_strnfill((size_t)(share * BAR_CELLS), '#');
	char *line = g_strdup_printf("%s [%-*s] %3d%% of %s; Ctrl-C ends it early", verb, BAR_CELLS,
				     filled, (int)(share * 100), total);

	/* A line that wraps cannot be drawn over. */
	line[MIN(strlen(line), width - 1)] = '\0';
	return line;
}

static bool may_draw(void)
{
	return terminal_is_capable(STDERR_FILENO) && tcgetpgrp(STDERR_FILENO) == getpgrp();
}

void progress_draw(const char *verb, uint64_t done_ns, uint64_t total_ns)
{
	if (!may_draw())
		return;

	unsigned int width = terminal_get_width(STDERR_FILENO);
	g_autofree char *line =
		progress_format(verb, done_ns, total_ns, width ? width : DEFAULT_WIDTH);

	fprintf(stderr, "\r%s" ERASE_REST_OF_LINE, line);
}

void progress_erase(void)
{
	if (may_draw())
		fputs("\r" ERASE_REST_OF_LINE, stderr);
}
