/* A report as one CSV table, whose first column says what each record is. */
#pragma once

#include "client/render/render.h"

void render_csv(const json_t *report, const struct render_options *options, FILE *out);

/* A snapshot as a table with a record for each finding and each thread. */
void render_stacks_csv(const json_t *snapshot, const struct render_options *options, FILE *out);

/* For a table whose first columns the caller writes, and whose others are the NULL-ended @keys. */
void csv_print_headings(FILE *out, const char *first, const char *const *keys);
void csv_end_record(FILE *out, const json_t *values, const char *const *keys);
