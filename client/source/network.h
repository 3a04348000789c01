/*
 * The way to the code that uses the network. Loading its libraries would take a third of a
 * report's time, so only a second program links them: profctl-network, which is profctl with
 * client/network/ added.
 */
#pragma once

#include "client/source/source.h"

struct network {
	bool (*push)(const struct arguments *arguments, GError **error);
	bool (*serve)(const struct arguments *arguments, GError **error);
	struct profile *(*ask_fleet_profile)(struct source *source, GError **error);
	json_t *(*ask_fleet_hosts)(const struct source *source, GError **error);
};

/*
 * Plain profctl becomes profctl-network here, and starts its command line again; it returns only
 * to fail, with NULL. So call this before reading or writing anything.
 */
const struct network *network_require(GError **error);
