/* From the name that a linker knows to the one that a person would recognise. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/*
 * Drops a symbol version, glibc's __GI_ prefix and a compiler's clone suffixes, and demangles C++
 * and Rust without parameters or hash. A name that does not demangle within bounds stays mangled.
 */
char *function_name_new(const char *symbol);

/* A C++ function's name in full, with its parameters; NULL for any other symbol. */
char *function_signature_new(const char *symbol);

bool function_name_is_mangled(const char *symbol);

/* Elides template arguments, innermost first, until @name fits a line or has no more. */
void function_name_shorten(GString *name);
