/* The log that `node --prof` writes: code as it comes and goes, and ticks made of addresses. */
#pragma once

#include "client/formats/formats.h"

bool v8_log_recognise(GBytes *content);
struct profile *v8_log_import(GBytes *content, const char *file_name,
			      const struct format_options *options, char **warning, GError **error);
