/* A profile from --input. */
#pragma once

#include "client/source.h"

/* Reads the source's file, and keeps what its selection picks. */
struct profile *input_read(const struct source *source, GError **error);
