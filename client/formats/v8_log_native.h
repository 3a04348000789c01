/*
 * The binaries that a V8 log lists, and names for addresses in them. The log has their paths and
 * no build IDs, so a file is trusted only if its code ends at the very pages that the log gives.
 * Files are parsed by the symbolizer's sandboxed worker.
 */
#pragma once

#include "daemon/profile/profile.h"

#define V8_LOG_MAX_BINARIES 4096

/* Frames go into @profile, which must outlive the result. */
struct v8_binaries *v8_binaries_new(struct profile *profile);
void v8_binaries_free(struct v8_binaries *binaries);
typedef struct v8_binaries v8_binaries;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(v8_binaries, v8_binaries_free)

/* A file whose first byte is at @start has code up to @end. False if that cannot be recorded. */
bool v8_binaries_add(struct v8_binaries *binaries, const char *path, uint64_t start, uint64_t end);

bool v8_binaries_hold(const struct v8_binaries *binaries, uint64_t runtime_addr);

/* @stack with the frames at @runtime_addr on top. A binary must hold that address. */
uint32_t v8_binaries_push(struct v8_binaries *binaries, uint32_t stack, uint64_t runtime_addr);

/* Says which of the sampled binaries could not be read. */
void v8_binaries_warn(const struct v8_binaries *binaries, const char *file_name, char **warning);
