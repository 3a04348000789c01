/* The two things that --fleet asks for. Both fail rather than answer for a part of the store. */
#pragma once

#include "client/source/source.h"

/*
 * The sum of all hosts, with whole stacks: a process for each name, and a thread for each name in
 * it, all without IDs. Sets @source's hosts.
 */
struct profile *fleet_ask_profile(struct source *source, GError **error);

/* The list that ps shows, by name and whole: {version, window, pruning?, fleet}. */
json_t *fleet_ask_hosts(const struct source *source, GError **error);
