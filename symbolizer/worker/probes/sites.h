/* Decides whether a function's body is understood well enough to probe it, and where. */
#pragma once

#include "symbolizer/worker/probes/body.h"

/* Fills in @function's entry and appends to @exits, of struct probe_site; or refuses @body. */
bool sites_find(struct body *body, struct wire_function *function, GArray *exits);
