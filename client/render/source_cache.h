/*
 * Source text for Function Details. The paths come from the target's debug information, so anyone
 * may have chosen them: only regular files of bounded size are read, with the caller's own rights.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct source_cache;

struct source_cache *source_cache_new(void);
void source_cache_free(struct source_cache *cache);
typedef struct source_cache source_cache_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(source_cache_t, source_cache_free)

enum source_outcome {
	SOURCE_FOUND,
	SOURCE_UNREADABLE,
	SOURCE_TOO_SHORT, /* so it is not the file that was compiled */
};

/* With SOURCE_FOUND, sets *@text to a copy of @line (from 1) without the space around it. */
enum source_outcome source_cache_read(struct source_cache *cache, const char *path, uint64_t line,
				      char **text);

/* Whether both files exist, and the source changed after the module was built. */
bool source_is_newer(const char *source_path, const char *module_path);
