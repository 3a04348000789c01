/*
 * Two profiles with one numbering of their functions and paths. Functions are matched by name
 * alone: the next build's file may be called something else, and a folded file has no modules.
 * The tiers of a script's function are one, and its module counts if both sides know it.
 */
#pragma once

#include "daemon/summary/diff/change.h"
#include "daemon/summary/view.h"

struct paired_function {
	const char *name;
	const char *module; /* the current profile's, if it has the function */
};

struct paired_view {
	struct view view;
	uint32_t *functions;   /* for each of the view's, its place in the pairing's */
	uint64_t *path_hashes; /* by stack; equal for the same path on either side */
};

struct pairing {
	struct paired_view sides[N_SIDES];
	GArray *functions; /* of struct paired_function */
	GStringChunk *names;
};

/* The profiles must outlive the pairing. */
void pairing_init(struct pairing *pairing, const struct profile *base,
		  const struct profile *current);
void pairing_clear(struct pairing *pairing);

static inline uint32_t paired_view_function_at(const struct paired_view *side, uint32_t stack)
{
	return side->functions[side->view.calls[stack].function];
}

static inline const struct paired_function *pairing_function(const struct pairing *pairing,
							     uint32_t function)
{
	return &g_array_index(pairing->functions, struct paired_function, function);
}
