#include "client/formats/json_cursor.h"

#include "client/formats/importing.h"

#include <math.h>
#include <string.h>

#define MAX_NUMBER_BYTES 63
#define REMEDY "copy or record the file again"
#define PARSE_FLAGS (JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL)

json_cursor json_cursor_open(GBytes *content)
{
	size_t size, mark = strlen(BYTE_ORDER_MARK);
	const char *start = g_bytes_get_data(content, &size) ?: "", *end = start + size;

	if (size >= mark && memcmp(start, BYTE_ORDER_MARK, mark) == 0)
		start += mark;
	return (json_cursor){.start = start, .end = end, .at = start, .value = start};
}

void json_cursor_clear(json_cursor *cursor)
{
	g_clear_pointer(&cursor->key, g_free);
	g_clear_error(&cursor->error);
}

bool json_cursor_fail(json_cursor *cursor, const char *format, ...)
{
	size_t line = 1, column = 1;
	va_list arguments;

	if (cursor->error)
		return false;
	for (const char *at = cursor->start; at < cursor->value; at++) {
		line += *at == '\n';
		column = *at == '\n' ? 1 : column + ((*at & 0xc0) != 0x80);
	}
	va_start(arguments, format);
	cursor->error = g_error_new_valist(PROFILE_ERROR, PROFILE_ERROR_INVALID, format, arguments);
	va_end(arguments);
	g_prefix_error(&cursor->error, "line %zu, column %zu: ", line, column);
	return false;
}

bool json_cursor_finish(const json_cursor *cursor, GError **error)
{
	if (cursor->error)
		g_propagate_error(error, g_error_copy(cursor->error));
	return !cursor->error;
}

static bool fail_expecting(json_cursor *cursor, const char *at, const char *expected)
{
	cursor->value = at;
	if (at == cursor->end)
		return json_cursor_fail(cursor, "the JSON ends too soon; " REMEDY);
	if (!g_ascii_isgraph(*at))
		return json_cursor_fail(cursor, "expected %s, not the byte 0x%02x; " REMEDY,
					expected, (unsigned char)*at);
	return json_cursor_fail(cursor, "expected %s, not '%c'; " REMEDY, expected, *at);
}

static bool fail_nesting(json_cursor *cursor, const char *at)
{
	cursor->value = at;
	return json_cursor_fail(cursor,
				"the JSON is nested more than %d deep; is this file a profile?",
				JSON_MAX_NESTING);
}

char json_cursor_peek(json_cursor *cursor)
{
	while (cursor->at < cursor->end && g_ascii_isspace(*cursor->at))
		cursor->at++;
	if (cursor->error || cursor->at == cursor->end)
		return '\0';
	return *cursor->at;
}

static bool take(json_cursor *cursor, char wanted)
{
	bool found = json_cursor_peek(cursor) == wanted;

	cursor->at += found;
	return found;
}

bool json_cursor_enter(json_cursor *cursor, char bracket)
{
	if (!take(cursor, bracket))
		return fail_expecting(cursor, cursor->at,
				      bracket == '[' ? "an array" : "an object");
	cursor->value = cursor->at - 1;
	cursor->at_first = true;
	return ++cursor->depth <= JSON_MAX_NESTING || fail_nesting(cursor, cursor->value);
}

static bool advance(json_cursor *cursor, char closing)
{
	bool at_first = cursor->at_first;

	cursor->at_first = false;
	if (take(cursor, closing)) {
		cursor->depth--;
		return false;
	}
	if (!at_first && !take(cursor, ','))
		return fail_expecting(cursor, cursor->at,
				      closing == ']' ? "',' or ']'" : "',' or '}'");
	return !cursor->error;
}

bool json_cursor_next(json_cursor *cursor)
{
	return advance(cursor, ']');
}

static bool is_at_end(json_cursor *cursor)
{
	return !json_cursor_peek(cursor) && cursor->at == cursor->end;
}

bool json_cursor_next_open_ended(json_cursor *cursor)
{
	if (is_at_end(cursor) || !advance(cursor, ']') || is_at_end(cursor))
		return false;
	return json_cursor_peek(cursor) != ']' || advance(cursor, ']');
}

bool json_cursor_expect_end(json_cursor *cursor)
{
	if (!is_at_end(cursor))
		fail_expecting(cursor, cursor->at, "the end of the file");
	return !cursor->error;
}

/* The closing quote of the string that opens at @at, or @end. */
static const char *find_closing_quote(const char *at, const char *end)
{
	for (at++; at < end && *at != '"'; at++)
		at += *at == '\\' && at + 1 < end;
	return at;
}

enum extent {
	EXTENT_WHOLE,
	EXTENT_CUT,
	EXTENT_TOO_DEEP
};

/* Sets *@stop to just past the value at the cursor, or to where the search for that failed. */
static enum extent measure(const json_cursor *cursor, const char **stop)
{
	const char *at = cursor->at, *end = cursor->end;
	unsigned depth = 0;

	if (at < end && *at != '"' && *at != '[' && *at != '{') {
		while (at < end && (g_ascii_isalnum(*at) || *at == '-' || *at == '+' || *at == '.'))
			at++;
		*stop = at;
		return EXTENT_WHOLE;
	}
	for (; at < end; at++) {
		if (*at == '"') {
			at = find_closing_quote(at, end);
			if (at == end)
				break;
		} else if (*at == '[' || *at == '{') {
			if (cursor->depth + ++depth > JSON_MAX_NESTING) {
				*stop = at;
				return EXTENT_TOO_DEEP;
			}
		} else if (*at == ']' || *at == '}') {
			depth--;
		}
		if (depth == 0) {
			*stop = at + 1;
			return EXTENT_WHOLE;
		}
	}
	*stop = end;
	return EXTENT_CUT;
}

/*
 * Jansson's opinion of the value at the cursor. A lost quote or bracket makes a value seem to run
 * on; only a parser finds where it really goes wrong. Returns false if it merely stops.
 */
static bool find_damage(const json_cursor *cursor, const char *stop, json_error_t *damage)
{
	size_t size = MIN((size_t)(stop - cursor->at), JSON_MAX_VALUE_BYTES);
	g_autoptr(json_tree) tree = json_loadb(cursor->at, size, PARSE_FLAGS, damage);

	/* A cut within a character of UTF-8 is reported up to three bytes early. */
	return !tree && (size_t)damage->position + 3 < size;
}

static bool fail_parsing(json_cursor *cursor, const json_error_t *damage)
{
	g_autofree char *cause = g_strescape(damage->text, "\"\\");

	cursor->value = cursor->at + MAX(damage->position, 1) - 1;
	if (json_error_code(damage) == json_error_invalid_utf8)
		return json_cursor_fail(cursor, "%s; convert the file to UTF-8", cause);
	return json_cursor_fail(cursor, "%s; " REMEDY, cause);
}

bool json_cursor_is_cut(json_cursor *cursor)
{
	const char *stop;
	json_error_t damage;

	return json_cursor_peek(cursor) && measure(cursor, &stop) == EXTENT_CUT &&
	       !find_damage(cursor, stop, &damage);
}

/* Where the next value stops; NULL on failure. */
static const char *delimit(json_cursor *cursor)
{
	const char *stop;
	json_error_t damage;

	json_cursor_peek(cursor);
	if (cursor->error)
		return NULL;
	cursor->value = cursor->at;

	enum extent extent = measure(cursor, &stop);

	if (extent == EXTENT_WHOLE && stop > cursor->at)
		return stop;
	if (extent != EXTENT_WHOLE && find_damage(cursor, stop, &damage))
		fail_parsing(cursor, &damage);
	else if (extent == EXTENT_TOO_DEEP)
		fail_nesting(cursor, stop);
	else
		fail_expecting(cursor, stop, "a value");
	return NULL;
}

bool json_cursor_skip(json_cursor *cursor)
{
	const char *stop = delimit(cursor);

	cursor->at = stop ?: cursor->at;
	return stop;
}

json_t *json_cursor_read(json_cursor *cursor)
{
	const char *stop = delimit(cursor);
	json_error_t damage;

	if (!stop)
		return NULL;
	if ((size_t)(stop - cursor->at) > JSON_MAX_VALUE_BYTES) {
		json_cursor_fail(cursor, "this value is larger than %zu MiB; record less at a time",
				 JSON_MAX_VALUE_BYTES >> 20);
		return NULL;
	}

	json_t *tree = json_loadb(cursor->at, stop - cursor->at, PARSE_FLAGS, &damage);

	if (tree)
		cursor->at = stop;
	else
		fail_parsing(cursor, &damage);
	return tree;
}

bool json_cursor_read_number(json_cursor *cursor, double *number)
{
	char first = json_cursor_peek(cursor), text[MAX_NUMBER_BYTES + 1] = "", *rest;

	if (first != '-' && !g_ascii_isdigit(first))
		return fail_expecting(cursor, cursor->at, "a number");
	if (!json_cursor_skip(cursor))
		return false;

	size_t length = cursor->at - cursor->value;

	memcpy(text, cursor->value, MIN(length, MAX_NUMBER_BYTES));

	double value = g_ascii_strtod(text, &rest);

	if (rest != text + length || !isfinite(value))
		return json_cursor_fail(cursor, "'%s' is not a number; " REMEDY, text);
	*number = value;
	return true;
}

const char *json_cursor_next_key(json_cursor *cursor)
{
	if (!advance(cursor, '}'))
		return NULL;
	if (json_cursor_peek(cursor) != '"') {
		fail_expecting(cursor, cursor->at, "a key in quotes");
		return NULL;
	}

	g_autoptr(json_tree) key = json_cursor_read(cursor);

	if (!take(cursor, ':')) {
		fail_expecting(cursor, cursor->at, "':'");
		return NULL;
	}
	g_free(cursor->key);
	cursor->key = g_strdup(json_string_value(key));
	return cursor->key;
}

/* As json_cursor_require(), but to lack @key is no failure. */
static bool json_cursor_find(json_cursor *cursor, const char *key)
{
	json_cursor_enter(cursor, '{');
	for (const char *found; (found = json_cursor_next_key(cursor)); json_cursor_skip(cursor)) {
		if (g_str_equal(found, key))
			return true;
	}
	return false;
}

bool json_cursor_require(json_cursor *cursor, const char *key)
{
	json_cursor_peek(cursor);

	const char *object = cursor->at;

	if (json_cursor_find(cursor, key))
		return true;
	cursor->value = object;
	return json_cursor_fail(cursor, "this object has no \"%s\"; " REMEDY, key);
}

/* Folded stacks can start with a bracket too: "[unknown];main 1". */
bool json_recognise(GBytes *content)
{
	g_auto(json_cursor) cursor = json_cursor_open(content);

	if (take(&cursor, '{'))
		return strchr("\"}", json_cursor_peek(&cursor));
	return take(&cursor, '[') && strchr("{[]", json_cursor_peek(&cursor));
}

bool json_has_key(GBytes *content, const char *key)
{
	g_auto(json_cursor) cursor = json_cursor_open(content);

	return json_cursor_find(&cursor, key);
}

const char *json_text_or(const json_t *object, const char *key, const char *fallback)
{
	const char *text = json_string_value(json_object_get(object, key));

	return text && *text ? text : fallback;
}
