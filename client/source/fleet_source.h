/* The options that turn a question to the fleet's store, and those that cannot go with them. */
#pragma once

#include "client/cli/arguments.h"
#include "daemon/profile/duration.h"

/* A host pushes a minute when it is over, so the last one alone would often be empty. */
#define FLEET_DEFAULT_LAST_NS (5 * NS_PER_MINUTE)

extern const struct option_group fleet_source_options;

/* It borrows everything from @arguments. */
struct fleet_source {
	const char *url; /* NULL unless the fleet is asked */
	const struct arguments *arguments;
	const char *host;    /* a glob; NULL: any */
	bool other_hosts;    /* those that @host does not match */
	char *const *labels; /* NAME=GLOB; NULL: none */
	bool by_unit;	     /* the profile keeps units apart */
};

/* With --fleet, plain profctl becomes profctl-network here: see network_require(). */
bool fleet_source_read(struct fleet_source *fleet, const struct arguments *arguments,
		       GError **error);

/* Appends the options that choose hosts, for a shell; with @to_connect, those of the server too. */
void fleet_source_spell(const struct fleet_source *fleet, bool to_connect, GString *words);
