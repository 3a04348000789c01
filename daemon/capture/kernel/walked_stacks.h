/* The daemon's copy of the stacks that the kernel walked into a map, so that each is read once. */
#pragma once

#include "bpf/shared.h"

#include <bpf/libbpf.h>
#include <glib.h>

struct walked_stacks;

struct walked_stacks *walked_stacks_new(const struct bpf_map *map);
void walked_stacks_free(struct walked_stacks *stacks);

/*
 * Appends the addresses of a kernel or user stack segment, which may be NULL, to @addrs. False if
 * those in the map are gone.
 */
bool walked_stacks_expand(struct walked_stacks *stacks, const struct segment *segment,
			  GArray *addrs);

/* Empties the kernel's map if it is getting full. Call it between drains. */
void walked_stacks_maintain(struct walked_stacks *stacks);
