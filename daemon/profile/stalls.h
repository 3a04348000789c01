/* What merging and storing need to know of stalls. */
#pragma once

#include "daemon/profile/profile.h"

static inline int64_t stall_end_unix_ns(const struct profile_stall *stall)
{
	return stall->start_unix_ns + (int64_t)stall->duration_ns;
}

static inline bool stall_overlaps(const struct profile_stall *stall, int64_t since_unix_ns,
				  int64_t until_unix_ns)
{
	return stall->start_unix_ns < until_unix_ns && stall_end_unix_ns(stall) > since_unix_ns;
}

/* Whether its times, read from outside, can be added up without overflow. */
bool stall_is_sound(const struct profile_stall *stall);

/* Makes one row of all the views of each stall, and orders the rows by thread and start. */
void profile_join_stalls(struct profile *profile);

/* Empties the table. Gives its rows, whose strings @profile still holds. */
GArray *profile_take_stalls(struct profile *profile);
