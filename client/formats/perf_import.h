/* A profile from the text of `perf script`. docs/formats.md has the rules. */
#pragma once

#include "client/formats/formats.h"

bool perf_recognise(GBytes *content);
struct profile *perf_import(GBytes *content, const char *file_name,
			    const struct format_options *options, char **warning, GError **error);
