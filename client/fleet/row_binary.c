#include "client/fleet/row_binary.h"

#include <string.h>

void row_put_integer(GString *rows, uint64_t value, size_t size)
{
	uint64_t little = GUINT64_TO_LE(value);

	g_string_append_len(rows, (const char *)&little, (gssize)size);
}

void row_put_length(GString *rows, uint64_t length)
{
	for (; length >= 0x80; length >>= 7)
		row_put_integer(rows, length | 0x80, 1);
	row_put_integer(rows, length, 1);
}

void row_put_string(GString *rows, const char *text)
{
	row_put_length(rows, strlen(text ?: ""));
	g_string_append(rows, text ?: "");
}

struct row_cursor row_cursor_of(GBytes *bytes)
{
	return (struct row_cursor){g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes)};
}

static uint64_t row_cursor_fail(struct row_cursor *cursor)
{
	*cursor = (struct row_cursor){.failed = true};
	return 0;
}

uint64_t row_get_integer(struct row_cursor *cursor, size_t size)
{
	uint64_t little = 0;

	if (size > cursor->left)
		return row_cursor_fail(cursor);
	memcpy(&little, cursor->at, size);
	cursor->at += size;
	cursor->left -= size;
	return GUINT64_FROM_LE(little);
}

size_t row_get_length(struct row_cursor *cursor)
{
	uint64_t length = 0;

	for (unsigned int shift = 0; shift < 64; shift += 7) {
		uint64_t byte = row_get_integer(cursor, 1);

		length |= (byte & 0x7f) << shift;
		if (byte < 0x80)
			return length <= cursor->left ? length : row_cursor_fail(cursor);
	}
	return row_cursor_fail(cursor);
}

char *row_get_string(struct row_cursor *cursor)
{
	size_t length = row_get_length(cursor);

	if (!length)
		return g_strdup("");
	cursor->at += length;
	cursor->left -= length;
	return g_strndup((const char *)cursor->at - length, length);
}
