/* The worker's replies, checked and turned into the results of calls. NULL means malformed. */
#pragma once

#include "symbolizer/cursor.h"
#include "symbolizer/symbolizer.h"

struct code_layout *code_layout_decode(struct cursor reply);
struct symbol_batch *symbol_batch_decode(struct cursor reply, size_t n_requests);
