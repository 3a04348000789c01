#include "client/formats/lines.h"

#include "client/formats/importing.h"

#include <string.h>

struct lines lines_open(GBytes *content)
{
	size_t size;
	const char *start = g_bytes_get_data(content, &size) ?: "";

	return (struct lines){start, start + size};
}

/* A byte-order mark can be on any line, because files get concatenated. */
static void trim(GString *line)
{
	if (g_str_has_prefix(line->str, BYTE_ORDER_MARK))
		g_string_erase(line, 0, strlen(BYTE_ORDER_MARK));
	while (line->len > 0 && g_ascii_isspace(line->str[line->len - 1]))
		g_string_truncate(line, line->len - 1);
}

bool lines_next(struct lines *lines, GString *line)
{
	const char *stop = lines->at, *end = lines->end;

	if (stop == end)
		return false;
	while (stop < end && *stop != '\n' && *stop != '\r' && stop - lines->at <= MAX_LINE_BYTES)
		stop++;
	g_string_append_len(g_string_truncate(line, 0), lines->at, stop - lines->at);
	if (line->len <= MAX_LINE_BYTES)
		trim(line);
	lines->at = stop + (stop < end) + (stop + 1 < end && stop[0] == '\r' && stop[1] == '\n');
	lines->number++;
	return true;
}

bool line_check(const GString *line, const char *format_name, GError **error)
{
	if (line->len > MAX_LINE_BYTES)
		return IMPORT_FAIL(error, "it is longer than %d MiB; is this %s?",
				   MAX_LINE_BYTES >> 20, format_name);
	return strlen(line->str) == line->len ||
	       IMPORT_FAIL(error, "it holds a NUL byte, so the file is damaged; copy it again");
}
