/* Applies a selection to a finished profile, such as one read from a file. */
#pragma once

#include "daemon/profile/selection.h"

/*
 * A new profile of what @selection picks, or PROFILE_ERROR_NO_MATCH. A profile cannot be cut in
 * time, so the period, after_exec, totals_only and the numbers of buckets have no effect.
 * Focus and skips are left to profile_prune().
 */
struct profile *profile_filter(const struct profile *profile, const struct selection *selection,
			       GError **error);

/* Gives the new profile @to the modules, functions, frames and locks of @from, at the same indexes.
 */
void profile_copy_names(const struct profile *from, struct profile *to);
