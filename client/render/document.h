/* Reads a document. What is missing or mistyped reads as empty, so nothing need be checked. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>

#define SHORT_CONTAINER_ID 12 /* characters, as Docker shows it */

static inline const char *get_string(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key)) ?: "";
}

static inline json_int_t get_integer(const json_t *object, const char *key)
{
	return json_integer_value(json_object_get(object, key));
}

static inline double get_number(const json_t *object, const char *key)
{
	return json_number_value(json_object_get(object, key));
}

static inline bool get_flag(const json_t *object, const char *key)
{
	return json_is_true(json_object_get(object, key));
}

bool array_has_string(const json_t *array, const char *text);
bool report_has_section(const json_t *report, const char *name);

/* Maps each function index of @thread, as a pointer, to its row of the Function Indexes. */
GHashTable *thread_functions(const json_t *thread);

struct report_row {
	const json_t *process;
	const json_t *thread;
};

/* The threads of all processes, as struct report_row, in the order of their rank. */
GArray *report_rows(const json_t *report);
