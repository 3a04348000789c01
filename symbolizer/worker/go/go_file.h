/* Finds Go's table in an ELF file. */
#pragma once

#include "symbolizer/worker/elf_file.h"
#include "symbolizer/worker/go/pclntab.h"

/* NULL unless @file is a Go program with a table that can be used. @file outlives it. */
struct go_table *go_file_read_table(const struct elf_file *file);
