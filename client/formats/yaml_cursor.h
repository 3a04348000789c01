/*
 * Reads YAML that is lists of flat mappings, an event at a time, so a long file takes no memory.
 * The first failure sticks: every later read finds nothing, and yaml_cursor_finish() reports it.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <yaml.h>

typedef struct yaml_cursor {
	yaml_parser_t parser;
	yaml_event_t event; /* the latest */
	GBytes *content;
	size_t line;   /* of the latest item or key, from 1 */
	GString *text; /* the values of the latest mapping */
	GError *error;
} yaml_cursor;

struct yaml_field {
	const char *key;
	bool optional;
	const char *value; /* NULL if absent; lasts until the next mapping is read */
	size_t line;
	size_t offset; /* in the cursor's text */
};

/* Stops at the start of the document's value. libyaml points into @cursor, so it must not move. */
void yaml_cursor_open(struct yaml_cursor *cursor, GBytes *content);
void yaml_cursor_close(struct yaml_cursor *cursor);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(yaml_cursor, yaml_cursor_close)

/* After the document's value: whether all went well and nothing follows. */
bool yaml_cursor_finish(struct yaml_cursor *cursor, GError **error);

/* Blames the cursor's line. */
void yaml_cursor_fail(struct yaml_cursor *cursor, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Whether the value at the cursor is a list or a mapping. @what names it in the failure. */
bool yaml_cursor_enter_list(struct yaml_cursor *cursor, const char *what);
bool yaml_cursor_enter_mapping(struct yaml_cursor *cursor, const char *what);

/* Move to the start of the next value, which must then be read or skipped. The key is owned. */
bool yaml_cursor_next_item(struct yaml_cursor *cursor);
char *yaml_cursor_next_key(struct yaml_cursor *cursor);

void yaml_cursor_skip(struct yaml_cursor *cursor);

/* Reads the mapping at the cursor. Keys that are not among @fields are skipped. */
bool yaml_cursor_read_fields(struct yaml_cursor *cursor, const char *what,
			     struct yaml_field *fields, size_t n_fields);

/* 0 for an absent field. */
uint64_t yaml_cursor_number(struct yaml_cursor *cursor, const struct yaml_field *field,
			    uint64_t max);

/* Fails with "KEY is 'VALUE', not @expected". */
void yaml_cursor_reject(struct yaml_cursor *cursor, const struct yaml_field *field,
			const char *expected);
