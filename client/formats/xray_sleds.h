/* The section xray_instr_map of a binary, which may be hostile. */
#pragma once

#include <glib.h>

/* The ELF address of each instrumented function, as uint64_t. That of ID 1 comes first. */
GArray *xray_sleds_read(int fd, GError **error);
