/* RFC 1952, in memory. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdio.h>

bool gzip_recognise(GBytes *content);

/* Every member of @compressed, one after the other. Fails once they pass @max_bytes. */
GBytes *gzip_inflate(GBytes *compressed, size_t max_bytes, GError **error);

/* A failure to write is left in ferror(@out). */
void gzip_write(GBytes *plain, FILE *out);
