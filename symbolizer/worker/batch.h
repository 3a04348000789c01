/* Answers WIRE_NAME. */
#pragma once

#include "symbolizer/worker/module.h"

/*
 * Names @requests, a run of struct wire_request. Once the monotonic clock passes @dwarf_deadline_us
 * the rest get their symbol's name alone, which is better than a call that times out.
 */
void batch_write(struct module *module, struct cursor requests, gint64 dwarf_deadline_us,
		 GByteArray *payload);
