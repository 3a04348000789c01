/*
 * The directory of fetched debug files: DIRECTORY/BUILD_ID/debuginfo, as the symbolizer expects.
 * Only the daemon writes there, and it never reads what the files hold.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

bool debug_cache_has(const char *directory, const char *build_id);

/* An empty file, open for writing, that nobody will take for a debug file; or -1. */
int debug_cache_open_draft(const char *directory, GError **error);

/* Makes the draft the debug file of @build_id, in one step. */
bool debug_cache_commit_draft(const char *directory, const char *build_id, GError **error);
void debug_cache_discard_draft(const char *directory);

/* Removes the files that were fetched first, until the rest take no more than @max_bytes. */
void debug_cache_trim(const char *directory, size_t max_bytes);
