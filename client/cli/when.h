/* The options that choose a period of the past. */
#pragma once

#include "client/cli/arguments.h"
#include "client/cli/instant.h"
#include "daemon/profile/selection.h"

/*
 * Sets the period of @selection from --last, --since, --until and --around, each with @prefix
 * before its name. Every failure is a usage error.
 */
bool when_read(const struct arguments *arguments, const char *prefix,
	       const struct wall_clock *clock, struct selection *selection, GError **error);

/* Reads --at by this host's clock and zone. Leaves *@unix_ns alone if it was not given. */
bool when_read_moment(const struct arguments *arguments, int64_t *unix_ns, GError **error);

/* when_read(), by this host's clock and zone. */
bool when_read_now(const struct arguments *arguments, const char *prefix,
		   struct selection *selection, GError **error);
