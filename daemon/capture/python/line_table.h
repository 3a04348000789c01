/* A code object's co_linetable, in the format of CPython 3.11 and later (Objects/locations.md). */
#pragma once

#include "symbolizer/cursor.h"

#include <glib.h>

struct python_line {
	uint32_t end_offset; /* in the bytecode; it starts where the one before ends */
	uint32_t line;	     /* 0: none */
};

/* The struct python_line of as much of @table as is well formed. */
GArray *python_lines_decode(struct cursor table, uint32_t first_line);

/* 0 if @offset has none. */
uint32_t python_lines_find(const GArray *lines, uint64_t offset);
