/* The list of "profctl ps" (daemon/summary/processes.h). */
#pragma once

#include "client/render/render.h"

render_function render_processes_text;
render_function render_processes_csv;

/* Its command line without the directory, and its name if the line lacks that. */
char *process_format_command(const json_t *process);
