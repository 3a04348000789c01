#include "daemon/capture/kernel/walked_stacks.h"

#include "daemon/capture/kernel/programs.h"

struct walked_stacks {
	const struct bpf_map *map;
	GHashTable *current;
	/* What the map held when it was last emptied: records in the rings may still name these. */
	GHashTable *previous;
};

struct stack_copy {
	uint64_t hash;
	size_t n_addrs;
	uint64_t addrs[];
};

static GHashTable *copies_new(void)
{
	return g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
}

struct walked_stacks *walked_stacks_new(const struct bpf_map *map)
{
	struct walked_stacks stacks = {map, copies_new(), copies_new()};

	return g_memdup2(&stacks, sizeof(stacks));
}

void walked_stacks_free(struct walked_stacks *stacks)
{
	if (!stacks)
		return;
	g_hash_table_unref(stacks->current);
	g_hash_table_unref(stacks->previous);
	g_free(stacks);
}

static const struct stack_copy *stacks_find(struct walked_stacks *stacks, uint64_t hash)
{
	struct stack_copy *copy = g_hash_table_lookup(stacks->current, &hash);
	struct walked_stack stack;
	size_t n = 0;

	if (copy)
		return copy;
	if (bpf_map_lookup_elem(bpf_map__fd(stacks->map), &hash, &stack))
		return g_hash_table_lookup(stacks->previous, &hash);
	while (n < WALKED_STACK_WORDS && stack.addrs[n])
		n++;
	copy = g_malloc(sizeof(*copy) + n * sizeof(uint64_t));
	copy->hash = hash;
	copy->n_addrs = n;
	memcpy(copy->addrs, stack.addrs, n * sizeof(uint64_t));
	g_hash_table_add(stacks->current, copy);
	return copy;
}

bool walked_stacks_expand(struct walked_stacks *stacks, const struct segment *segment,
			  GArray *addrs)
{
	if (!segment)
		return true;
	g_array_append_vals(addrs, segment->data, segment->size / sizeof(uint64_t));
	if (!segment->value)
		return true;

	const struct stack_copy *copy = stacks_find(stacks, segment->value);

	if (copy)
		g_array_append_vals(addrs, copy->addrs, copy->n_addrs);
	return copy != NULL;
}

static bool copy_and_drop(const void *hash, void *stacks)
{
	stacks_find(stacks, *(const uint64_t *)hash);
	return false;
}

void walked_stacks_maintain(struct walked_stacks *stacks)
{
	if (g_hash_table_size(stacks->current) < WALKED_STACKS_MAX * 3 / 4)
		return;
	map_prune(stacks->map, copy_and_drop, stacks);
	g_hash_table_unref(stacks->previous);
	stacks->previous = stacks->current;
	stacks->current = copies_new();
}
