/* The worker's replies, checked and turned into the results of calls. NULL means malformed. */
#pragma once

#include "symbolizer/cursor.h"
#include "symbolizer/probes.h"

struct code_layout *code_layout_decode(struct cursor reply);
struct symbol_batch *symbol_batch_decode(struct cursor reply, size_t n_requests);
struct probe_list *probe_list_decode(struct cursor reply, size_t max_functions, uint64_t file_size);
struct usdt_list *usdt_list_decode(struct cursor reply, uint64_t file_size);
