/* A profile from --input. */
#pragma once

#include "client/source/source.h"

/* Reads the source's file, and keeps what its selection picks. */
struct profile *input_read(const struct source *source, GError **error);

/* The bytes of @path, or of standard input for "-". @name is for messages. */
GBytes *input_read_file(const char *path, const char *name, GError **error);
