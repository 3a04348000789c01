/* The name of the function that a DIE is an instance of, spelt as its symbol would be. */
#pragma once

#include "symbolizer/worker/function_table.h"

#include <elfutils/libdw.h>

/* NULL when it has none. */
char *die_name_new(Dwarf_Die *die, const struct function_table *functions);
