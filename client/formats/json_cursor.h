/*
 * Reads a JSON file one value at a time. Jansson's tree of a whole file takes some twenty times
 * the file's size, so an importer walks the large arrays and has only their elements parsed:
 *
 *	g_auto(json_cursor) cursor = json_cursor_open(content);
 *
 *	if (json_cursor_require(&cursor, "nodes") && json_cursor_enter(&cursor, '['))
 *		while (json_cursor_next(&cursor)) {
 *			g_autoptr(json_tree) node = json_cursor_read(&cursor);
 *			...
 *		}
 *	return json_cursor_finish(&cursor, error);
 *
 * The first failure is kept, with its line and column, and every later call fails too. Keys come
 * in any order: to read one before another, open a cursor for each.
 */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>

#define JSON_MAX_NESTING 256
#define JSON_MAX_VALUE_BYTES ((size_t)32 << 20) /* of one that is parsed whole */

typedef json_t json_tree;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_tree, json_decref)

typedef struct json_cursor {
	const char *start, *end;
	const char *at;
	const char *value; /* the start of the latest value: where json_cursor_fail() points */
	unsigned depth;
	bool at_first; /* nothing has been read of the innermost array or object */
	char *key;
	GError *error;
} json_cursor;

/* Whether @content starts as an object, or an array of objects or arrays, does. */
bool json_recognise(GBytes *content);
/* Whether @content is an object with @key at its top level, ahead of any damage. */
bool json_has_key(GBytes *content, const char *key);

/* Starts after any byte-order mark. @content must outlive the cursor. */
json_cursor json_cursor_open(GBytes *content);
void json_cursor_clear(json_cursor *cursor);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(json_cursor, json_cursor_clear)

/* The next byte that is not white space; 0 at the end and after a failure. */
char json_cursor_peek(json_cursor *cursor);

/* Steps into the array ('[') or object ('{') that comes next. */
bool json_cursor_enter(json_cursor *cursor, char bracket);

/*
 * These move to the next element or member, which must then be read, skipped or entered. At the
 * closing bracket they step out, and return false or NULL. The key lasts until the next one.
 */
bool json_cursor_next(json_cursor *cursor);
const char *json_cursor_next_key(json_cursor *cursor);
/* For an array that may end in a comma, and may stop with the file instead of a bracket. */
bool json_cursor_next_open_ended(json_cursor *cursor);

/* Enters the object that comes next and moves to the value of @key. Fails if it has none. */
bool json_cursor_require(json_cursor *cursor, const char *key);

/* Every number in the tree is a real, so use json_number_value(). NULL on failure. */
json_t *json_cursor_read(json_cursor *cursor);
bool json_cursor_read_number(json_cursor *cursor, double *number); /* quick, and finite */
bool json_cursor_skip(json_cursor *cursor); /* checks only its brackets and quotes */

/* Whether the file stops within the string, array or object that comes next. */
bool json_cursor_is_cut(json_cursor *cursor);
/* Fails if anything but white space is left. */
bool json_cursor_expect_end(json_cursor *cursor);

/* Records an importer's own complaint about the latest value. Returns false. */
bool json_cursor_fail(json_cursor *cursor, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* False, with "line L, column C: cause" in @error, if anything failed. */
bool json_cursor_finish(const json_cursor *cursor, GError **error);

/* The string under @key of @object; @fallback if there is none, or it is empty. */
const char *json_text_or(const json_t *object, const char *key, const char *fallback);
