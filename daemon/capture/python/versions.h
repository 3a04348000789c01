/* The versions of CPython whose frames can be read. */
#pragma once

#include "bpf/python_shared.h"
#include "symbolizer/cpython.h"

/* NULL for a build of another version or kind. */
const struct python_offsets *python_offsets_find(const struct cpython_build *build);

/* For such a build, its module's problem, to be freed. It starts with PROBLEM_OF_CPYTHON. */
char *python_describe_unknown(const struct cpython_build *build);
