/* Adds finished calls to a sparse histogram. Threads share its cells, so all writes are atomic. */
#pragma once

#include "bpf/calls_shared.h"
#include "bpf/pid.h"

/* A try fails only if another thread has just set a record of its own. */
#define RAISE_TRIES 16

const volatile bool per_thread;
const struct cell empty_cell = {};

struct call_counters counters;

#define COUNT(counter) __sync_fetch_and_add(&counters.counter, 1)

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, CALLS_MAX_CELLS);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, struct cell_key);
	__type(value, struct cell);
} cells SEC(".maps");

static __always_inline bool atomic_raise(__u64 *record, __u64 value)
{
	__u64 seen = *(volatile __u64 *)record;

	for (int i = 0; i < RAISE_TRIES && seen < value; i++) {
		__u64 before = __sync_val_compare_and_swap(record, seen, value);

		if (before == seen)
			return true;
		seen = before;
	}
	return seen >= value;
}

/* Without branches, which the verifier would follow one by one. */
static __always_inline __u32 bit_length(__u64 value)
{
	for (int shift = 1; shift < 64; shift *= 2)
		value |= value >> shift;
	return __builtin_popcountll(value);
}

static __always_inline struct cell *cell_ensure(const struct cell_key *key)
{
	struct cell *cell = bpf_map_lookup_elem(&cells, key);

	if (cell)
		return cell;
	bpf_map_update_elem(&cells, key, &empty_cell, BPF_NOEXIST);
	cell = bpf_map_lookup_elem(&cells, key);
	if (cell && per_thread)
		bpf_get_current_comm(cell->thread_name, sizeof(cell->thread_name));
	return cell;
}

/* Global, so that it is verified once. */
__noinline int cells_add(__u32 function, __u64 inclusive_ns, __u64 exclusive_ns)
{
	struct cell_key key = {function, per_thread ? task_tid(bpf_get_current_task_btf()) : 0,
			       bit_length(inclusive_ns >> CELL_BUCKET_BITS)};
	struct cell *cell = cell_ensure(&key);
	__u64 bucket = inclusive_ns >> (key.octave ? key.octave - 1 : 0);

	if (!cell || !atomic_raise(&cell->max_ns, inclusive_ns) ||
	    !atomic_raise(&cell->inverted_min_ns, ~inclusive_ns)) {
		COUNT(lost);
		return 0;
	}
	__sync_fetch_and_add(&cell->inclusive_ns, inclusive_ns);
	__sync_fetch_and_add(&cell->exclusive_ns, exclusive_ns);
	__sync_fetch_and_add(&cell->counts[bucket % CELL_BUCKETS], 1);
	return 0;
}
