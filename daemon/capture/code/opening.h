/* Opens a mapped file through a process that maps it, and gives it its module. */
#pragma once

#include "daemon/capture/code/address_space.h"
#include "daemon/capture/code/errand.h"
#include "daemon/capture/code/modules.h"

/*
 * Whether @file is open, or will not open through @target. If neither, it is now opening. Only the
 * failure of a file that is @needed counts as a loss and delays the next attempt.
 */
bool opening_settle(const struct errands *errands, struct modules *modules,
		    struct mapped_file *file, const struct target *target, bool needed);
