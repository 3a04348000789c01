/* A report as one CSV table, whose first column says what each record is. */
#pragma once

#include "client/render/render.h"

void render_csv(const json_t *report, const struct render_options *options, FILE *out);

/* A snapshot as a table with a record for each finding and each thread. */
void render_stacks_csv(const json_t *snapshot, const struct render_options *options, FILE *out);
