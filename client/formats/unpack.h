/* From a file to the plain bytes that an importer reads, within IMPORT_MAX_BYTES. */
#pragma once

#include <glib.h>
#include <stdio.h>

/* Stops just past the limit, which is enough for import_unpack() to refuse it. NULL sets errno. */
GBytes *import_read_stream(FILE *stream);

/* @content without its gzip, and as UTF-8 if it was UTF-16. */
GBytes *import_unpack(GBytes *content, GError **error);
