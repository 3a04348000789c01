/*
 * Chooses which stalls stay when there are too many. Room is dealt out in turns: to each process,
 * within it to each thread, and within that to each kind of stall. So only those that have more
 * than their share lose any, and each thread counts what it loses.
 */
#pragma once

#include "daemon/profile/profile.h"

/* How many stalls a window as long as @window may have. */
size_t ration_of_window(const struct profile *window);

void ration_stalls(struct profile *profile, size_t limit);
