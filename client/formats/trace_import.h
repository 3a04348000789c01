/* A profile from Chrome trace events. docs/formats.md has the rules. */
#pragma once

#include "client/formats/trace_events.h"

struct profile *trace_import(GBytes *content, const char *file_name,
			     const struct format_options *options, char **warning, GError **error);
