/* Fits text, which must be valid UTF-8 without controls, into columns of a terminal. */
#pragma once

#include <stddef.h>

size_t text_width(const char *text);

/* A copy of @text that is at most @width wide, cut at the end. */
char *elide_end(const char *text, size_t width);

/* The same for a function's name: it loses its arguments and template arguments first. */
char *elide_name(const char *name, size_t width);
