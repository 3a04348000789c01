/* Walks a user stack, from a snapshot or from the chain of frame pointers that the kernel read. */
#pragma once

#include "bpf/shared.h"
#include "daemon/capture/code/locator.h"

/* What a stack says about leaving its process's stacks for the kernel to walk. */
enum pointer_evidence {
	POINTERS_UNCLEAR,
	POINTERS_KEPT,	   /* every caller in this whole stack keeps a frame pointer */
	POINTERS_PROMISED, /* by the language's ABI */
	POINTERS_OMITTED,
};

struct unwinding {
	struct locator *locator;
	const struct unwind_memory *memory;
	GPtrArray *sites;	/* appended to, leaf first, with a reference to each */
	struct go_context go;	/* zeroed unless the thread is Go's */
	GArray *stack_pointers; /* of as many of those as have one, or 0; may be NULL */

	bool whole;
	enum truncation truncation; /* unless whole */
	enum pointer_evidence evidence;
};

/* The results mean nothing if the locator ends up busy. */
void unwind_snapshot(struct unwinding *unwinding);
void unwind_chain(struct unwinding *unwinding, const uint64_t *return_addrs, size_t n_addrs);
