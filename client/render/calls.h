/* The document of daemon/summary/calls/calls.h. */
#pragma once

#include "client/render/canvas.h"
#include "client/render/render.h"

render_function render_calls_text;
render_function render_calls_csv;

/* Three figures and a unit: "85ns", "1.25ms", "297s". "-" for what is not a number. */
char *calls_format_time(const json_t *ns);

/* What was traced and how far to trust it; and after the tables, what is not in them. */
void calls_print_header(struct canvas *canvas, const json_t *document);
void calls_print_footer(struct canvas *canvas, const json_t *document);

/* Sentences on why the figures fall short of the whole, for a format with no room for them. */
GStrv calls_list_warnings(const json_t *document);
