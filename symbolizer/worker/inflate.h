/* Decompression into a buffer whose size the caller has agreed to, so that a bomb only fails. */
#pragma once

#include "symbolizer/cursor.h"

#include <glib.h>

/* These succeed if @input yields exactly @size bytes. */
bool inflate_zlib(struct cursor input, void *output, size_t size);
bool inflate_zstd(struct cursor input, void *output, size_t size);

/* An xz stream does not state its size. NULL if it is corrupt or exceeds @max_size. */
GBytes *inflate_xz(struct cursor input, size_t max_size);
