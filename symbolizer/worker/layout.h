/* Answers WIRE_LAYOUT: a file's code segments and its unwind table. */
#pragma once

#include "symbolizer/worker/elf_file.h"

void layout_write(struct elf_file *file, size_t max_inflated_bytes, GByteArray *payload);

/* Writes the number of code segments, and those. */
void layout_write_segments(const struct elf_file *file, GByteArray *payload);

/* Where in @file the @size bytes at @elf_vaddr are, if they lie in a code segment; else 0. */
uint64_t layout_code_offset(const struct elf_file *file, uint64_t elf_vaddr, uint64_t size);
