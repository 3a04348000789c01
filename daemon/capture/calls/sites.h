/* Turns functions into probes: one for each instruction that enters or leaves any of them. */
#pragma once

#include "daemon/capture/calls/links.h"
#include "daemon/capture/calls/tracer.h"

/* An upper bound, for the size of the map. */
size_t sites_count(const struct tracer_function *functions, size_t n_functions);

/* Fills the map from index @first_site on, and attaches. Functions are numbered from @first_id. */
struct site_request {
	const struct tracer_function *functions;
	size_t n_functions;
	uint32_t first_id;
	uint32_t first_site;
};

bool sites_attach(const struct site_request *request, struct calls_bpf *bpf,
		  struct probe_links *links, GError **error);

/* Orders @links for removal by the hits of their sites. */
void sites_rank(struct calls_bpf *bpf, struct probe_links *links);
