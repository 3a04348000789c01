/* The parts of documents that only those about many hosts have. */
#pragma once

#include "client/render/text.h"

/* "5 hosts: web-1, web-2, web-3 and 2 more". */
char *fleet_format_hosts(const json_t *fleet);

/* A line for each way in which the answer lacks something, as a label and its text. */
GPtrArray *fleet_list_caveats(const json_t *fleet);

/* These print nothing unless @document has a "fleet". */
void fleet_print_caveats(struct canvas *canvas, const json_t *document, size_t column);
void fleet_print_functions(const struct page *page);

render_function render_hosts_text;
render_function render_hosts_csv;
