/* What a file that holds the CPython interpreter says about it. */
#pragma once

#include <stdint.h>

enum cpython_variant {
	CPYTHON_FREE_THREADED = 1 << 0,
	CPYTHON_DEBUG = 1 << 1,
};

/* All zero for any other file. */
struct cpython_build {
	uint64_t evaluator_vaddr; /* _PyEval_EvalFrameDefault, less its cold parts */
	uint64_t evaluator_size;
	uint64_t runtime_vaddr;
	uint64_t code_type_vaddr;
	uint32_t version; /* PY_VERSION_HEX; 0 before 3.11 */
	uint32_t variant;
};
