/* A profile from --input. */
#pragma once

#include "client/source/source.h"

/* Reads the source's file, and keeps what its selection picks. */
struct profile *input_read(const struct source *source, GError **error);

/* What messages call @path. */
const char *input_name(const char *path);

/* The bytes of @path, or of standard input for "-".  */
GBytes *input_read_file(const char *path, GError **error);
