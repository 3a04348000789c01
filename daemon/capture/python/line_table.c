#include "daemon/capture/python/line_table.h"

#define CODE_UNIT_BYTES 2
#define ENTRY_STARTS 0x80
#define VARINT_CONTINUES 0x40

enum location_form {
	FORM_ONE_LINE = 10, /* this and the next two; all below stay on the same line */
	FORM_NO_COLUMNS = 13,
	FORM_LONG,
	FORM_NONE,
};

/* Six bits at a time, lowest first, and the sign in the lowest of all. */
static uint32_t read_signed(struct cursor *table)
{
	uint32_t value = 0;
	uint8_t byte = VARINT_CONTINUES;

	for (int shift = 0; shift < 32 && (byte & VARINT_CONTINUES); shift += 6) {
		byte = cursor_u8(table);
		value |= (uint32_t)(byte % VARINT_CONTINUES) << shift;
	}
	return value & 1 ? -(value >> 1) : value >> 1;
}

static void lines_append(GArray *lines, struct python_line next)
{
	if (lines->len &&
	    g_array_index(lines, struct python_line, lines->len - 1).line == next.line)
		g_array_set_size(lines, lines->len - 1);
	g_array_append_val(lines, next);
}

GArray *python_lines_decode(struct cursor table, uint32_t first_line)
{
	GArray *lines = g_array_new(false, false, sizeof(struct python_line));
	uint32_t line = first_line, offset = 0;

	while (table.left && !table.failed) {
		uint8_t head = cursor_u8(&table), form = (head >> 3) & 0xf;

		/* The other bytes are columns. */
		if (!(head & ENTRY_STARTS))
			continue;
		if (form == FORM_NO_COLUMNS || form == FORM_LONG)
			line += read_signed(&table);
		else if (form >= FORM_ONE_LINE && form != FORM_NONE)
			line += form - FORM_ONE_LINE;
		offset += ((head & 7) + 1) * CODE_UNIT_BYTES;
		if (!table.failed)
			lines_append(
				lines,
				(struct python_line){
					offset, form == FORM_NONE || line > INT32_MAX ? 0 : line});
	}
	return lines;
}

uint32_t python_lines_find(const GArray *lines, uint64_t offset)
{
	size_t low = 0, high = lines->len;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (g_array_index(lines, struct python_line, middle).end_offset <= offset)
			low = middle + 1;
		else
			high = middle;
	}
	return low < lines->len ? g_array_index(lines, struct python_line, low).line : 0;
}
