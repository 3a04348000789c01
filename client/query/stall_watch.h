/* Waiting for a stall, under a lease that has the target swept at the full rate. */
#pragma once

#include "client/remote/remote.h"
#include "client/source/source.h"

/*
 * Sets the source's at_unix_ns to a moment inside the first stall of its stall_ns or more. Fails
 * with CLIENT_ERROR_NO_MATCH if its duration, its PID or TID, or the user's patience ends first.
 * @announcement, which may be NULL, is printed once the watch has begun.
 */
bool stall_watch(struct remote *remote, struct source *source, const char *announcement,
		 GError **error);
