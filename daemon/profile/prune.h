/* --focus and --skip: the part of a selection that cuts stacks. Live data and files share it. */
#pragma once

#include "daemon/profile/selection.h"

/*
 * A new profile. With a focus, it has the stacks that contain a matching function, from the
 * outermost match inwards, and the threads that have such stacks; PROFILE_ERROR_NO_MATCH if there
 * are none. Then skipped frames are removed, so that their time falls to their callers.
 */
struct profile *profile_prune(const struct profile *profile, const struct selection *selection,
			      GError **error);

/* The same, but it keeps every thread, and has no entries if the focus matches nothing. */
struct profile *profile_cut_stacks(const struct profile *profile,
				   const struct selection *selection);

/*
 * Replaces *@profile by its pruned form, if @selection has a focus or skips. The original then
 * goes to *@whole, or is freed if @whole is NULL.
 */
bool profile_apply_pruning(struct profile **profile, const struct selection *selection,
			   struct profile **whole, GError **error);

/* Whether @profile is a saved one that was exported with a focus or skips. */
bool profile_was_pruned(const struct profile *profile);

/* Every glob is tried on every function, so their number and length have limits. */
bool pruning_check_globs(char *const *globs, const char *name, GError **error);
