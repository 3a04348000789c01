/* profd's own file: a whole profile in its binary form, gzipped. */
#pragma once

#include "client/formats/formats.h"

bool saved_export(const struct profile *profile, const struct format_options *options, FILE *out,
		  GError **error);

bool saved_recognise(GBytes *content);
struct profile *saved_import(GBytes *content, const char *file_name,
			     const struct format_options *options, char **warning, GError **error);
