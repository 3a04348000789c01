/* Decides which of the files that the worker asks for it gets. */
#pragma once

#include "symbolizer/protocol.h"
#include "symbolizer/search_log.h"

struct broker;

/* Copies the paths. @debuginfod_cache may be NULL. Every path tried is added to @log. */
struct broker *broker_new(const char *const *debug_dirs, const char *debuginfod_cache,
			  struct search_log *log);
void broker_free(struct broker *broker);

/* Opens @name on behalf of @file's target; -1 if it is missing or refused. */
int broker_open(struct broker *broker, const struct symbolizer_file *file, enum wire_place place,
		const char *name);
