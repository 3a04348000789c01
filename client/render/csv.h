/* Writes CSV in which no name can break a record or run as a formula. */
#pragma once

#include "client/render/render.h"

render_function render_csv;
render_function render_stacks_csv;

/* A comma and @value, which may be NULL. An array is a call path. */
void csv_put_value(FILE *out, const json_t *value);

/* For a table whose first columns the caller writes, and whose others are the NULL-ended @keys. */
void csv_print_headings(FILE *out, const char *first, const char *const *keys);
void csv_end_record(FILE *out, const json_t *values, const char *const *keys);
