/* A report as one CSV table, whose first column says what each record is. */
#pragma once

#include "client/render/render.h"

void render_csv(const json_t *report, const struct render_options *options, FILE *out);
