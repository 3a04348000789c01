/*
 * What the interpreter does to carry out a line of Python: calls, lookups, arithmetic, allocation.
 * Below a Python frame that is left out, so that the time is the Python function's own.
 */
#pragma once

#include <stdbool.h>

/* For a function in the interpreter's file. @name is NULL if it has none. */
bool python_is_plumbing(const char *name);
