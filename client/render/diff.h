/* The comparison of "profctl diff" (daemon/summary/diff/diff.h). */
#pragma once

#include "client/render/render.h"

render_function render_diff_text;
render_function render_diff_csv;
