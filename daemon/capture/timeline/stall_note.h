/* A stall as the timeline keeps it. It never changes once made. */
#pragma once

#include "daemon/capture/timeline/block.h"

struct stall_note {
	struct block *block; /* that the indexes are of */
	uint64_t found_ns;
	uint64_t start_ns; /* these are as in struct profile_stall */
	uint64_t duration_ns;
	uint64_t uncertainty_ns;
	uint64_t usual_ns;
	uint64_t running_ns;
	uint64_t runnable_ns;
	uint32_t samples;
	uint32_t dropped; /* just before it */
	bool is_ongoing;
	uint32_t child;	    /* the thread of the child that it waited for, plus one; 0: none */
	struct moment idle; /* its thread and title, and the wait that it stayed away from */
	uint32_t n_parts;
	struct stall_part {
		uint64_t weight_ns;
		uint32_t node;
		uint32_t facts;
		enum sched_state state;
	} parts[];
};

static inline size_t stall_note_bytes(size_t n_parts)
{
	return sizeof(struct stall_note) + n_parts * sizeof(struct stall_part);
}
