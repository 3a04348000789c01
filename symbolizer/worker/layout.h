/* Answers WIRE_LAYOUT: a file's code segments and its unwind table. */
#pragma once

#include "symbolizer/worker/elf_file.h"

void layout_write(struct elf_file *file, size_t max_inflated_bytes, GByteArray *payload);
