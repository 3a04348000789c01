/* pprof's gzipped protocol buffer. pprof.proto has the messages, and docs/formats.md the rules. */
#pragma once

#include "client/formats/formats.h"

/* The format has no kinds of function, so a mapping's name or address stands for them. */
#define PPROF_KERNEL_FILE "[kernel.kallsyms]"
#define PPROF_KERNEL_START UINT64_C(0xffff800000000000)
#define PPROF_JIT_FILE "[jit]"

#define PPROF_LOST_COMMENT "Samples lost: "

bool pprof_export(const struct profile *profile, const struct format_options *options, FILE *out,
		  GError **error);

bool pprof_recognise(GBytes *content);
struct profile *pprof_import(GBytes *content, const char *file_name,
			     const struct format_options *options, char **warning, GError **error);
