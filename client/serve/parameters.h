/* The query parameters of a request for a profile, read as the options of the same names. */
#pragma once

#include "client/source/source.h"

/*
 * @pairs has names and values in turn, and ends with NULL. The result has a duration if it is of
 * the time to come, and no socket. Every failure is a usage error that names the parameter.
 */
struct source *parameters_read(char *const *pairs, GError **error);
