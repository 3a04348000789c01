/* The lines of an imported text. A copy of the struct reads ahead. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define MAX_LINE_BYTES (4 << 20)

struct lines {
	const char *at, *end;
	size_t number;
};

struct lines lines_open(GBytes *content);

/* A line past the limit is cut just after it. Lines end in LF, CRLF or CR. */
bool lines_next(struct lines *lines, GString *line);

/* Refuses a line that was cut, or that holds a NUL. */
bool line_check(const GString *line, const char *format_name, GError **error);
