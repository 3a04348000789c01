/* Whether stalls come at a steady interval. */
#pragma once

#include "daemon/profile/stalls.h"

/* Of @stalls in order of their starts, a few of which may be missing or extra; 0 if it has none. */
uint64_t recurrence_find_period(const struct profile_stall *const *stalls, uint32_t count);
