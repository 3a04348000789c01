/*
 * The modules that the worker holds, by the library's file IDs and by nothing else: what was found
 * for one file is never used for another. The least recently used go first.
 */
#pragma once

#include "symbolizer/worker/module.h"

struct module_cache;

struct module_cache *module_cache_new(size_t memory_limit_bytes);
void module_cache_free(struct module_cache *cache);

/* Opens @fd unless @id is held, and makes room for the work on it. */
struct module *module_cache_get(struct module_cache *cache, uint64_t id, int fd,
				const struct module_options *options, GError **error);

void module_cache_forget(struct module_cache *cache, uint64_t id);

/* Returns how many are left. */
unsigned int module_cache_trim(struct module_cache *cache, unsigned int idle_ms);

/* As many as there is time for. */
void module_cache_digest(struct module_cache *cache);
