/* Recognises the CPython interpreter by what it exports, which stripping leaves. */
#pragma once

#include "symbolizer/cpython.h"
#include "symbolizer/worker/elf_file.h"

struct cpython_build cpython_detect(const struct elf_file *file);
