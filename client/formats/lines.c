#include "client/formats/lines.h"

#include <string.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct lines lines_open(GBytes *content)
{
	size_t size;
	const char *start = g_bytes_get_data(content, &size) ?: "";

	return (struct lines){start, start + size};
}

bool lines_next(struct lines *lines, GString *line)
{
	const char *stop = lines->at, *end = lines->end;

	if (stop == end)
		return false;
	while (stop < end && *stop != '\n' && *stop != '\r' && stop - lines->at <= MAX_LINE_BYTES)
		stop++;
	g_string_append_len(g_string_truncate(line, 0), lines->at, stop - lines->at);
	if (g_str_has_prefix(line->str, BYTE_ORDER_MARK))
		g_string_erase(line, 0, strlen(BYTE_ORDER_MARK));
	while (line->len > 0 && line->len <= MAX_LINE_BYTES &&
	       g_ascii_isspace(line->str[line->len - 1]))
		g_string_truncate(line, line->len - 1);
	lines->at = stop + (stop < end) + (stop + 1 < end && stop[0] == '\r' && stop[1] == '\n');
	lines->number++;
	return true;
}
