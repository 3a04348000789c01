/* The host's findings and busiest services, made to fit one screen. */
#pragma once

#include "client/render/render.h"

render_function render_overview_text;
