/*
 * Where each file's debug files were looked for. Every report asks whether one has been installed
 * since, and while none of those paths exists the worker need not read the file again.
 */
#pragma once

#include "symbolizer/symbolizer.h"

struct search_log;

struct search_log *search_log_new(void);
void search_log_free(struct search_log *log);

/* @path is in @file's root if @in_target, else in ours. */
void search_log_add(struct search_log *log, const struct symbolizer_file *file, bool in_target,
		    const char *path, bool found);
void search_log_set_outcome(struct search_log *log, const struct symbolizer_file *file,
			    enum symbol_source source);

/* Whether another search is sure to end as the last did, in @source. Never blocks. */
bool search_log_is_current(const struct search_log *log, const struct symbolizer_file *file,
			   enum symbol_source *source);
