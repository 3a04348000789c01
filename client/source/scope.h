/* A saved profile says what it was limited to, so that nobody takes a part for the whole. */
#pragma once

#include "client/source/source.h"

/* Notes that @profile holds only what @selection picks, on top of what it already says. */
void scope_record(struct profile *profile, const struct source *source);

/* Narrows @states, where 0 is all, to those that both profiles kept. Fails if none is left. */
bool scope_share_states(const struct profile *base, const struct profile *current, uint32_t *states,
			GError **error);

/* Where the file @name was limited, rewords a selection's failure to match in it. */
void scope_explain_no_match(const struct profile *profile, const char *name, GError **error);
