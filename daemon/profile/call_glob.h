/* The globs of `profctl calls`, which mean the same whatever the source of the calls. */
#pragma once

#include "daemon/profile/calls.h"

/* Only '*' and '?' are wildcards: brackets and backslashes are common in names. */
bool call_glob_matches(const char *glob, const char *text);

/* By the function's name, or as PLACE::NAME, where the place is its module or its path's end. */
bool call_glob_selects(const char *glob, const struct call_row *function);
