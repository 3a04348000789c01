/*
 * ClickHouse's RowBinary format, in which no name needs escaping: values one after another,
 * integers little-endian, strings and arrays after their length in LEB128.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* The lowest @size bytes of @value. */
void row_put_integer(GString *rows, uint64_t value, size_t size);
void row_put_length(GString *rows, uint64_t length);
void row_put_string(GString *rows, const char *text); /* NULL is "" */

/* Past the end, every value is 0 or empty and @failed is set. */
struct row_cursor {
	const uint8_t *at;
	size_t left;
	bool failed;
};

struct row_cursor row_cursor_of(GBytes *bytes); /* which must outlive it */
uint64_t row_get_integer(struct row_cursor *cursor, size_t size);
size_t row_get_length(struct row_cursor *cursor); /* never more than the bytes that are left */
char *row_get_string(struct row_cursor *cursor);  /* up to any NUL in it; free it */
