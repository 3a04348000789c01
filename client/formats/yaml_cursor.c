#include "client/formats/yaml_cursor.h"

#include "daemon/profile/profile.h"

#include <errno.h>
#include <inttypes.h>

/* libyaml takes time that is quadratic in the depth. */
#define MAX_DEPTH 16
#define BYTES_SHOWN 40

void yaml_cursor_fail(struct yaml_cursor *cursor, const char *format, ...)
{
	va_list arguments;

	if (cursor->error)
		return;
	va_start(arguments, format);
	cursor->error = g_error_new_valist(PROFILE_ERROR, PROFILE_ERROR_INVALID, format, arguments);
	va_end(arguments);
	g_prefix_error(&cursor->error, "line %zu: ", cursor->line);
}

static void fail_to_parse(struct yaml_cursor *cursor)
{
	const yaml_parser_t *parser = &cursor->parser;
	size_t size;
	const char *bytes = g_bytes_get_data(cursor->content, &size);

	cursor->line = parser->problem_mark.line + 1;
	if (parser->error == YAML_READER_ERROR) {
		cursor->line = 1;
		for (size_t i = 0; i < MIN(size, parser->problem_offset); i++)
			cursor->line += bytes[i] == '\n';
	}
	yaml_cursor_fail(cursor,
			 "the YAML is damaged (%s); mend it, or write it again with llvm-xray",
			 parser->problem ?: "out of memory");
}

/* YAML_NO_EVENT after a failure. */
static yaml_event_type_t advance(struct yaml_cursor *cursor)
{
	yaml_event_delete(&cursor->event);
	if (!cursor->error && !yaml_parser_parse(&cursor->parser, &cursor->event))
		fail_to_parse(cursor);
	if (cursor->event.type == YAML_ALIAS_EVENT) {
		cursor->line = cursor->event.start_mark.line + 1;
		yaml_cursor_fail(cursor, "aliases are not read; write the value out");
	}
	return cursor->error ? YAML_NO_EVENT : cursor->event.type;
}

void yaml_cursor_open(struct yaml_cursor *cursor, GBytes *content)
{
	size_t size;
	const unsigned char *bytes = g_bytes_get_data(content, &size);

	*cursor = (struct yaml_cursor){.content = content, .line = 1, .text = g_string_new(NULL)};
	if (!yaml_parser_initialize(&cursor->parser))
		g_error("libyaml is out of memory");
	yaml_parser_set_input_string(&cursor->parser, bytes ?: (const unsigned char *)"", size);
	advance(cursor);
	if (advance(cursor) == YAML_DOCUMENT_START_EVENT)
		advance(cursor);
}

void yaml_cursor_close(struct yaml_cursor *cursor)
{
	yaml_event_delete(&cursor->event);
	yaml_parser_delete(&cursor->parser);
	g_string_free(cursor->text, true);
	g_clear_error(&cursor->error);
}

bool yaml_cursor_finish(struct yaml_cursor *cursor, GError **error)
{
	advance(cursor);
	if (advance(cursor) == YAML_DOCUMENT_START_EVENT) {
		cursor->line = cursor->event.start_mark.line + 1;
		yaml_cursor_fail(cursor, "a second document starts; give each a file of its own");
	}
	if (!cursor->error)
		return true;
	g_propagate_error(error, g_steal_pointer(&cursor->error));
	return false;
}

bool yaml_cursor_enter_list(struct yaml_cursor *cursor, const char *what)
{
	if (cursor->event.type != YAML_SEQUENCE_START_EVENT)
		yaml_cursor_fail(cursor, "%s is not a list; write it with llvm-xray", what);
	return !cursor->error;
}

bool yaml_cursor_enter_mapping(struct yaml_cursor *cursor, const char *what)
{
	if (cursor->event.type != YAML_MAPPING_START_EVENT)
		yaml_cursor_fail(cursor, "%s is not a mapping; write it with llvm-xray", what);
	return !cursor->error;
}

static bool advance_until(struct yaml_cursor *cursor, yaml_event_type_t end)
{
	yaml_event_type_t type = advance(cursor);

	if (type == end || type == YAML_NO_EVENT)
		return false;
	cursor->line = cursor->event.start_mark.line + 1;
	return true;
}

bool yaml_cursor_next_item(struct yaml_cursor *cursor)
{
	return advance_until(cursor, YAML_SEQUENCE_END_EVENT);
}

/* The text of a scalar; NULL and a failure for anything else. */
static const char *scalar(struct yaml_cursor *cursor, const char *what)
{
	if (cursor->event.type != YAML_SCALAR_EVENT)
		yaml_cursor_fail(cursor, "%s is not a single value; mend it", what);
	return cursor->error ? NULL : (const char *)cursor->event.data.scalar.value;
}

char *yaml_cursor_next_key(struct yaml_cursor *cursor)
{
	if (!advance_until(cursor, YAML_MAPPING_END_EVENT))
		return NULL;

	g_autofree char *key = g_strdup(scalar(cursor, "a key"));

	return advance(cursor) == YAML_NO_EVENT ? NULL : g_steal_pointer(&key);
}

void yaml_cursor_skip(struct yaml_cursor *cursor)
{
	int depth = 0;

	for (yaml_event_type_t type = cursor->event.type; type != YAML_NO_EVENT;
	     type = advance(cursor)) {
		depth += type == YAML_SEQUENCE_START_EVENT || type == YAML_MAPPING_START_EVENT;
		depth -= type == YAML_SEQUENCE_END_EVENT || type == YAML_MAPPING_END_EVENT;
		if (depth == 0)
			return;
		if (depth > MAX_DEPTH)
			yaml_cursor_fail(cursor, "this is nested more than %d deep; remove it",
					 MAX_DEPTH);
	}
}

static void read_field(struct yaml_cursor *cursor, struct yaml_field *field)
{
	const char *value = scalar(cursor, field->key);

	if (field->line)
		yaml_cursor_fail(cursor, "%s is given twice; remove one", field->key);
	field->line = cursor->line;
	field->offset = cursor->text->len;
	g_string_append_c(g_string_append(cursor->text, value ?: ""), '\0');
}

bool yaml_cursor_read_fields(struct yaml_cursor *cursor, const char *what,
			     struct yaml_field *fields, size_t n_fields)
{
	size_t line = cursor->line;

	yaml_cursor_enter_mapping(cursor, what);
	g_string_truncate(cursor->text, 0);
	for (char *key; (key = yaml_cursor_next_key(cursor)); g_free(key)) {
		size_t i = 0;

		while (i < n_fields && !g_str_equal(fields[i].key, key))
			i++;
		if (i < n_fields)
			read_field(cursor, &fields[i]);
		else
			yaml_cursor_skip(cursor);
	}
	cursor->line = line;
	for (size_t i = 0; i < n_fields; i++) {
		if (fields[i].line)
			fields[i].value = cursor->text->str + fields[i].offset;
		else if (!fields[i].optional)
			yaml_cursor_fail(cursor, "%s has no %s; add it", what, fields[i].key);
	}
	return !cursor->error;
}

void yaml_cursor_reject(struct yaml_cursor *cursor, const struct yaml_field *field,
			const char *expected)
{
	g_autofree char *start = g_strndup(field->value, BYTES_SHOWN);
	g_autofree char *printable = g_strescape(start, "\"");

	cursor->line = field->line;
	yaml_cursor_fail(cursor, "%s is '%s', not %s; mend it", field->key, printable, expected);
}

uint64_t yaml_cursor_number(struct yaml_cursor *cursor, const struct yaml_field *field,
			    uint64_t max)
{
	char *end;

	if (!field->value)
		return 0;

	uint64_t number = g_ascii_strtoull(field->value, &end, 0);

	if (!g_ascii_isdigit(field->value[0]) || *end || errno == ERANGE || number > max) {
		g_autofree char *expected =
			g_strdup_printf("a whole number from 0 to %" PRIu64, max);

		yaml_cursor_reject(cursor, field, expected);
	}
	return number;
}
