/* Answers WIRE_PROBES: the functions that match some globs, each with its sites or its refusal. */
#pragma once

#include "symbolizer/worker/module.h"

/* @query is what follows the file's description in the request. */
void probe_list_write(struct module *module, struct cursor query, size_t max_inflated_bytes,
		      GByteArray *payload);
