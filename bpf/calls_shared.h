/* What the programs that trace calls share with the daemon. */
#pragma once

#include <linux/types.h>

#define CALLS_NO_FUNCTION 0xffffffffU
/* From here on: the daemon's own code, on which it measures what a probe costs. */
#define CALLS_OWN_FUNCTION 0xfffffff0U

/* Threads and goroutines that are in a traced call at one time. */
#define CALLS_MAX_STACKS 32768
#define CALLS_NEAR_FRAMES 14
/* Frames beyond the near ones, of all stacks together. */
#define CALLS_MAX_FAR_FRAMES 131072
#define CALLS_MAX_CELLS 65536

/* A bucket spans at most 1/32 of its values, so its middle is within 1.6% of each. */
#define CELL_BUCKET_BITS 5
#define CELL_BUCKETS (1 << CELL_BUCKET_BITS)

#define SITE_ALWAYS 16

enum call_site_flag {
	SITE_GO = 1,
	SITE_IN_LOOP = 2,
	SITE_EMULATED = 4,
};

/*
 * A probed instruction. The probe's cookie is its index.
 *
 * Functions that share an exit, as clones with a common .part piece do, are a family, which goes by
 * the ID of one of them. An exit ends the call of any member. Most functions are a family alone.
 */
struct call_site {
	__u64 hits; /* roughly: threads race for it */
	__u32 enters;
	__u32 enters_family;
	__u32 leaves; /* a family */
	__u32 stack_bytes;
	__u8 condition;
	__u8 flags;
};

struct call_frame {
	__u64 position; /* lower for a deeper call */
	__u64 start_ns;
	__u64 callees_ns;
	__u32 function;
	__u32 family;
};

struct call_stack {
	__u64 owner;
	__u64 skipped_position; /* of the outermost open call that found no room, or 0 */
	__u32 depth;
	__u32 nesting; /* stands in for the stack pointer in an interpreter */
	struct call_frame near[CALLS_NEAR_FRAMES];
};

struct far_frame_key {
	__u64 owner;
	__u64 level;
};

/* Octave 0 has a bucket for each of 0 to 31 ns; in octave n, a bucket is 2^(n-1) ns wide. */
struct cell_key {
	__u32 function;
	__u32 tid; /* 0 unless the trace is per thread */
	__u32 octave;
};

struct cell {
	__u64 inclusive_ns;
	__u64 exclusive_ns;
	__u64 max_ns;
	__u64 inverted_min_ns; /* so that zero means none yet */
	__u64 counts[CELL_BUCKETS];
	char thread_name[16];
};

/* What one hit takes from the target, by how the kernel gets past the probed instruction. */
struct hit_costs {
	__u64 emulated_ns;
	__u64 stepped_ns;
};

struct call_counters {
	__u64 cost_ns;
	__u64 entered;
	__u64 abandoned;
	__u64 unmatched;
	__u64 too_deep;
	__u64 lost;
	__u64 forks;
};
