/* Opens a file that a profile or a log names, and that so could be anything. */
#pragma once

#include <stddef.h>

/* A descriptor for reading, or -1 unless @path is a regular file with bytes. @size may be NULL. */
int regular_file_open(const char *path, size_t *size);
