/* Findings come with commands for the host's daemon. These make them work from where we ask. */
#pragma once

#include "client/source/source.h"

#include <jansson.h>

void next_commands_adapt(json_t *document, const struct source *source);

/* The same for any array of objects that have a "next_command". */
void next_commands_adapt_rows(json_t *rows, const struct source *source);
