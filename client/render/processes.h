/* The list of "profctl ps" (daemon/summary/processes.h). */
#pragma once

#include "client/render/render.h"

render_function render_processes_text;
render_function render_processes_csv;
