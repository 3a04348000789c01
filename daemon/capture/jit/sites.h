/*
 * The sites of one process's generated code, one for each address and the code that held it.
 *
 * A site without a name is shown as the MiB that it lies in, but is kept apart from its neighbours
 * so that a map which comes later can still name it, in all the stacks that have it.
 */
#pragma once

#include "daemon/capture/code/modules.h"
#include "daemon/capture/jit/listing.h"

struct jit_sites;

/* What the sites of all processes share. */
struct jit_site_pool {
	const struct code_context *context;
	struct modules *modules;
	size_t n_spots;
};

struct jit_sites *jit_sites_new(struct jit_site_pool *pool);
void jit_sites_free(struct jit_sites *sites);

/* A new reference. @problem is for a @match without code. */
struct site *jit_sites_get(struct jit_sites *sites, uint64_t addr, uint64_t time_ns,
			   const struct jit_match *match, const char *problem);

/* A new reference to a site that will never have a name. */
struct site *jit_site_nameless(struct modules *modules, uint64_t addr, const char *problem);

/* Notes that the set of sites @in_use is on the stacks of sleeping threads. */
void jit_sites_touch(struct jit_sites *sites, GHashTable *in_use, uint64_t now_ns);

/* Lets a perf map that has just appeared name the addresses that were in use not long before. */
void jit_sites_admit_edition(struct jit_sites *sites, uint64_t now_ns);
void jit_sites_name_admitted(struct jit_sites *sites, const struct jit_listing *listing);

/* Corrects the sites in use after @since_ns by the jitdump's records from after then. */
void jit_sites_review(struct jit_sites *sites, const struct jit_listing *listing,
		      uint64_t since_ns);

/* Drops the sites that no stack has any longer. */
void jit_sites_trim(struct jit_sites *sites);
