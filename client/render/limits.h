/* The lines of a header that say what the document leaves out, with their text at @column. */
#pragma once

#include "client/render/canvas.h"

#include <jansson.h>

/* A line under @label, if @document is of a file that holds only a selection. */
void limits_print_export(struct canvas *canvas, const json_t *document, const char *label,
			 size_t column);

/* Lines for --focus and --skip, if @document has them. */
void limits_print_pruning(struct canvas *canvas, const json_t *document, size_t column);

/* A line, if @document says that the daemon's rules leave processes out. */
void limits_print_exclusions(struct canvas *canvas, const json_t *document, size_t column);
