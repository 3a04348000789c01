/*
 * speedscope's own JSON: https://www.speedscope.app/file-format-schema.json. The schema allows
 * other keys, and ours hold what it has no place for. docs/formats.md lists them.
 */
#pragma once

#include "client/formats/formats.h"

bool speedscope_export(const struct profile *profile, const struct format_options *options,
		       FILE *out, GError **error);

bool speedscope_recognise(GBytes *content);
struct profile *speedscope_import(GBytes *content, const char *file_name,
				  const struct format_options *options, char **warning,
				  GError **error);

/* The value of a frame's "kind". */
const char *speedscope_kind_name(enum function_kind kind);
