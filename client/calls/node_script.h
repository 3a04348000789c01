/*
 * node_preload.js as a temporary file. Each worker thread loads it again, so it has to last as long
 * as the program, which may outlive profctl.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

extern const char node_preload_source[];

/* Returns the file's path. */
char *node_script_write(GError **error);

/* Starts a process that removes @path once the process of @pidfd has ended. */
bool node_script_remove_after(const char *path, int pidfd, GError **error);
