#include "daemon/server/json_text.h"

#include "daemon/profile/digits.h"

#include <math.h>
#include <stdint.h>
#include <string.h>

/* So many digits are exact in a double, as is their rounded quotient by a power of ten. */
#define MAX_DIGITS 15
#define WRITTEN_DECIMALS 4
#define WRITTEN_SCALE 1e4
#define MAX_WRITTEN 1e11
#define MAX_DEPTH 64

struct writer {
	GString *text;
	size_t limit;
};

static bool is_plain(char byte)
{
	return byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\';
}

static size_t plain_length(const char *text)
{
	size_t length = 0;

	while (is_plain(text[length]))
		length++;
	return length;
}

/* Before 2.76, GLib takes two calls and several checks to append even a byte. */
static inline void text_append(GString *text, const char *bytes, size_t size)
{
	if (text->len + size >= text->allocated_len) {
		g_string_append_len(text, bytes, (gssize)size);
		return;
	}
	memcpy(text->str + text->len, bytes, size);
	text->len += size;
	text->str[text->len] = '\0';
}

static int writer_append(const char *bytes, size_t size, void *data)
{
	struct writer *writer = data;

	g_string_append_len(writer->text, bytes, (gssize)size);
	return writer->text->len > writer->limit ? -1 : 0;
}

static bool write_by_jansson(struct writer *writer, const json_t *value)
{
	return json_dump_callback(value, writer_append, writer,
				  JSON_TEXT_FLAGS | JSON_ENCODE_ANY) == 0;
}

static bool write_string(struct writer *writer, const char *string, size_t length)
{
	if (plain_length(string) < length) {
		json_auto_t *value = json_stringn_nocheck(string, length);

		return write_by_jansson(writer, value);
	}
	g_string_append_c(writer->text, '"');
	text_append(writer->text, string, length);
	g_string_append_c(writer->text, '"');
	return true;
}

static void write_decimal(GString *text, uint64_t digits, int decimals)
{
	char buffer[sizeof("18446744073709551615.")], *end = buffer + sizeof(buffer);
	const char *at = digits_prepend(end, digits, decimals);

	text_append(text, at, end - at);
}

static bool write_real(struct writer *writer, const json_t *value)
{
	double real = json_real_value(value), scaled = round(real * WRITTEN_SCALE);

	if (signbit(real) || real >= MAX_WRITTEN || scaled / WRITTEN_SCALE != real)
		return write_by_jansson(writer, value);

	uint64_t digits = (uint64_t)scaled;
	int decimals = WRITTEN_DECIMALS;

	for (; decimals > 1 && digits % 10 == 0; decimals--)
		digits /= 10;
	write_decimal(writer->text, digits, decimals);
	return true;
}

static bool write_value(struct writer *writer, json_t *value);

static bool write_object(struct writer *writer, json_t *object)
{
	char separator = '{';

	for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
		g_string_append_c(writer->text, separator);
		separator = ',';
		if (!write_string(writer, json_object_iter_key(at), json_object_iter_key_len(at)))
			return false;
		g_string_append_c(writer->text, ':');
		if (!write_value(writer, json_object_iter_value(at)))
			return false;
	}
	if (separator == '{')
		g_string_append_c(writer->text, '{');
	g_string_append_c(writer->text, '}');
	return true;
}

static bool write_array(struct writer *writer, json_t *array)
{
	g_string_append_c(writer->text, '[');
	for (size_t i = 0, size = json_array_size(array); i < size; i++) {
		if (i > 0)
			g_string_append_c(writer->text, ',');
		if (!write_value(writer, json_array_get(array, i)))
			return false;
	}
	g_string_append_c(writer->text, ']');
	return true;
}

static bool write_value(struct writer *writer, json_t *value)
{
	if (writer->text->len > writer->limit)
		return false;
	if (json_is_object(value))
		return write_object(writer, value);
	if (json_is_array(value))
		return write_array(writer, value);
	if (json_is_string(value))
		return write_string(writer, json_string_value(value), json_string_length(value));
	if (json_is_real(value))
		return write_real(writer, value);
	if (!json_is_integer(value) || json_integer_value(value) < 0)
		return write_by_jansson(writer, value);
	write_decimal(writer->text, json_integer_value(value), 0);
	return true;
}

bool json_text_write(GString *text, json_t *value, size_t limit)
{
	return write_value(&(struct writer){text, limit}, value) && text->len <= limit;
}

/* Its functions give NULL for anything but compact JSON with plain keys. A NUL follows @end. */
struct reader {
	const char *at;
	const char *end;
	int depth;
};

static bool reader_take(struct reader *reader, char byte)
{
	if (*reader->at != byte)
		return false;
	reader->at++;
	return true;
}

static json_t *read_by_jansson(struct reader *reader)
{
	json_error_t error;
	json_t *value = json_loadb(reader->at, MIN(reader->end - reader->at, INT_MAX),
				   JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK, &error);

	if (value)
		reader->at += error.position;
	return value;
}

/* The next string's bytes, if it is all plain. */
static const char *read_plain(struct reader *reader, size_t *length)
{
	const char *start = reader->at + 1;

	if (*reader->at != '"')
		return NULL;
	*length = plain_length(start);
	if (start[*length] != '"')
		return NULL;
	reader->at = start + *length + 1;
	return start;
}

static json_t *read_number(struct reader *reader)
{
	const char *at = reader->at;
	uint64_t digits = 0, scale = 1;

	if (at[0] == '0' && g_ascii_isdigit(at[1]))
		return NULL;
	for (; g_ascii_isdigit(*at); at++)
		digits = digits * 10 + (*at - '0');

	bool is_real = at[0] == '.' && g_ascii_isdigit(at[1]);

	for (at += is_real; g_ascii_isdigit(*at); at++, scale *= 10)
		digits = digits * 10 + (*at - '0');
	if (at - reader->at > MAX_DIGITS || *at == 'e' || *at == 'E')
		return read_by_jansson(reader);
	reader->at = at;
	return is_real ? json_real((double)digits / (double)scale)
		       : json_integer((json_int_t)digits);
}

static json_t *read_value(struct reader *reader);

static json_t *read_object(struct reader *reader)
{
	json_t *object = json_object();
	bool good = true;

	if (reader_take(reader, '}'))
		return object;
	do {
		size_t length;
		const char *key = read_plain(reader, &length);

		good = key && reader_take(reader, ':') &&
		       json_object_setn_new_nocheck(object, key, length, read_value(reader)) == 0;
	} while (good && reader_take(reader, ','));
	if (good && reader_take(reader, '}'))
		return object;
	json_decref(object);
	return NULL;
}

static json_t *read_array(struct reader *reader)
{
	json_t *array = json_array();
	bool good = true;

	if (reader_take(reader, ']'))
		return array;
	do
		good = json_array_append_new(array, read_value(reader)) == 0;
	while (good && reader_take(reader, ','));
	if (good && reader_take(reader, ']'))
		return array;
	json_decref(array);
	return NULL;
}

static json_t *read_value(struct reader *reader)
{
	char first = *reader->at;
	size_t length;

	if (first == '{' || first == '[') {
		if (reader->depth == MAX_DEPTH)
			return NULL;
		reader->at++;
		reader->depth++;

		json_t *container = first == '{' ? read_object(reader) : read_array(reader);

		reader->depth--;
		return container;
	}
	if (g_ascii_isdigit(first))
		return read_number(reader);

	const char *plain = read_plain(reader, &length);

	if (plain)
		return json_stringn_nocheck(plain, length);
	return g_ascii_isspace(first) ? NULL : read_by_jansson(reader);
}

json_t *json_text_read(const char *text)
{
	struct reader reader = {text, text + strlen(text)};
	json_t *value = *text == '{' || *text == '[' ? read_value(&reader) : NULL;

	if (value && reader.at == reader.end)
		return value;
	json_decref(value);
	return json_loads(text, 0, NULL);
}
