/* Answers WIRE_USDT, from the notes that <sys/sdt.h> leaves in .note.stapsdt. */
#pragma once

#include "symbolizer/worker/elf_file.h"

void usdt_list_write(const struct elf_file *file, GByteArray *payload);
