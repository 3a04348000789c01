#include "daemon/capture/governor/costs.h"

#include <glib.h>

static double share_of(double part, double whole)
{
	return whole > 0 ? CLAMP(part / whole, 0, 1) : 1;
}

struct costs costs_between(const struct meters *before, const struct meters *after)
{
#define GROWTH(meter) ((double)(after->meter - before->meter))
	double own_requests =
		share_of(GROWTH(sweep_requests) - GROWTH(client_queries), GROWTH(sweep_requests));
	double own_samples = share_of(GROWTH(base_samples), GROWTH(samples));
	double sweeper_ns =
		GROWTH(host_sweep_ns) + GROWTH(leased_sweep_ns) + GROWTH(requested_sweep_ns);
	double own_requested_ns = own_requests * GROWTH(requested_sweep_ns);
	double stacks = GROWTH(samples) + GROWTH(observations);
	double unwinding_samples_ns = GROWTH(capture_ns) * share_of(GROWTH(samples), stacks);
	double unwinding_sweeps_ns = GROWTH(capture_ns) - unwinding_samples_ns;
	/* Each nanosecond of the sweeper's brings this many with it. */
	double sweep_factor = sweeper_ns > 0 ? 1 + unwinding_sweeps_ns / sweeper_ns : 1;
	struct costs costs = {
		.samples_ns = own_samples * (GROWTH(sampler_ns) + unwinding_samples_ns),
		.sweeps_ns = sweep_factor * GROWTH(host_sweep_ns),
		.fixed_ns = GROWTH(lifecycle_ns) + GROWTH(history_ns) +
			    own_samples * GROWTH(naming_ns) + sweep_factor * own_requested_ns +
			    own_requests * GROWTH(answering_ns),
	};
#undef GROWTH

	if (stacks == 0) {
		costs.samples_ns -= unwinding_samples_ns;
		costs.fixed_ns += unwinding_samples_ns;
	}
	return costs;
}
