#include "symbolizer/worker/scope_tree.h"

#include "symbolizer/worker/line_table.h"
#include "symbolizer/worker/range_index.h"

#include <dwarf.h>

enum {
	MAX_NESTING = 512,
	NAMES_BLOCK_BYTES = 32 << 10,
	RECENT_NAMES = 509,
};

struct scope_forest {
	GArray *scopes; /* in the order of their DIEs, so each after its caller */
	GArray *ranges; /* an index for each tree, end to end */
	GStringChunk *names;
	size_t names_bytes;
	const char *recent_names[RECENT_NAMES]; /* most inlined calls are of a few functions */
};

/* A tree while it is read. */
struct sapling {
	GArray *scopes; /* the forest's */
	GArray *ranges;
};

bool die_index_ranges(Dwarf_Die *die, GArray *index, uint32_t value)
{
	guint n_before = index->len;
	Dwarf_Addr base;
	Dwarf_Addr low;
	Dwarf_Addr high;

	for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &low, &high)) > 0;)
		if (dwarf_address_is_live(low))
			range_index_add(index, low, high, value);
	return index->len > n_before;
}

static uint32_t read_number(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word value;

	return dwarf_formudata(dwarf_attr(die, name, &attribute), &value) == 0 ? value : 0;
}

/* Returns what the scopes inlined into @die have for a caller: 0 if it has no code. */
static uint32_t add_scope(struct sapling *tree, Dwarf_Die *die, uint32_t caller)
{
	if (!die_index_ranges(die, tree->ranges, tree->scopes->len))
		return 0;

	struct scope scope = {.die_offset = dwarf_dieoffset(die), .caller = caller};

	if (caller) {
		scope.call_file = read_number(die, DW_AT_call_file);
		scope.call_line = read_number(die, DW_AT_call_line);
	}
	g_array_append_val(tree->scopes, scope);
	return tree->scopes->len;
}

/* Whether functions or inlined calls can lie under @die; if so, updates @caller for them. */
static bool enter_die(struct sapling *tree, Dwarf_Die *die, uint32_t *caller)
{
	switch (dwarf_tag(die)) {
	case DW_TAG_subprogram:
		*caller = add_scope(tree, die, 0);
		return true;
	case DW_TAG_inlined_subroutine:
		if (*caller)
			*caller = add_scope(tree, die, *caller) ?: *caller;
		return *caller;
	case DW_TAG_lexical_block:
	case DW_TAG_try_block:
	case DW_TAG_catch_block:
	case DW_TAG_namespace:
	case DW_TAG_module:
	case DW_TAG_class_type:
	case DW_TAG_structure_type:
	case DW_TAG_union_type:
	case DW_TAG_enumeration_type:
		return true;
	default:
		return false;
	}
}

/*
 * As dwarf_siblingof(), which at the end of a list leaves its null entry in @next. That call reads
 * through @die's children all over again, which @children_end, unless it is NULL, spares.
 */
static int next_sibling(Dwarf_Die *die, const uint8_t *children_end, Dwarf_Die *next)
{
	if (!children_end)
		return dwarf_siblingof(die, next);

	Dwarf_Off offset = dwarf_dieoffset(die) + (children_end + 1 - (const uint8_t *)die->addr);

	if (!dwarf_offdie(dwarf_cu_getdwarf(die->cu), offset, next) || next->cu != die->cu)
		return -1;
	return *(const uint8_t *)next->addr == 0;
}

/* Returns the null entry that ends @parent's children, or NULL if it was not reached. */
static const uint8_t *add_children(struct sapling *tree, Dwarf_Die *parent, uint32_t caller,
				   int nesting)
{
	Dwarf_Die next;
	int status = 0;

	if (nesting > MAX_NESTING || dwarf_child(parent, &next) != 0)
		return NULL;
	while (status == 0) {
		Dwarf_Die die = next;
		uint32_t inner_caller = caller;
		const uint8_t *end = NULL;

		if (enter_die(tree, &die, &inner_caller))
			end = add_children(tree, &die, inner_caller, nesting + 1);
		status = next_sibling(&die, end, &next);
	}
	return status == 1 ? next.addr : NULL;
}

struct scope_forest *scope_forest_new(void)
{
	struct scope_forest forest = {g_array_new(false, false, sizeof(struct scope)),
				      range_index_new(), g_string_chunk_new(NAMES_BLOCK_BYTES)};

	return g_memdup2(&forest, sizeof(forest));
}

void scope_forest_free(struct scope_forest *forest)
{
	if (!forest)
		return;
	g_array_unref(forest->scopes);
	g_array_unref(forest->ranges);
	g_string_chunk_free(forest->names);
	g_free(forest);
}

size_t scope_forest_bytes(const struct scope_forest *forest)
{
	return forest->scopes->len * sizeof(struct scope) +
	       forest->ranges->len * sizeof(struct range) + forest->names_bytes;
}

struct scope_tree scope_forest_add(struct scope_forest *forest, Dwarf_Die *unit)
{
	struct scope_tree tree = {.first_scope = forest->scopes->len,
				  .first_range = forest->ranges->len};
	g_autoptr(GArray) ranges = range_index_new();

	add_children(&(struct sapling){forest->scopes, ranges}, unit, 0, 0);
	range_index_seal(ranges);
	g_array_append_vals(forest->ranges, ranges->data, ranges->len);
	tree.n_scopes = forest->scopes->len - tree.first_scope;
	tree.n_ranges = ranges->len;
	return tree;
}

const char *scope_forest_keep_name(struct scope_forest *forest, const char *name)
{
	if (!name)
		return NULL;

	const char **recent = &forest->recent_names[g_str_hash(name) % RECENT_NAMES];

	if (!*recent || strcmp(*recent, name) != 0) {
		*recent = g_string_chunk_insert(forest->names, name);
		forest->names_bytes += strlen(name) + 1;
	}
	return *recent;
}

struct scope *scope_forest_at(const struct scope_forest *forest, uint32_t index)
{
	return &g_array_index(forest->scopes, struct scope, index);
}

struct scope *scope_forest_find(const struct scope_forest *forest, struct scope_tree tree,
				uint64_t elf_vaddr)
{
	const GArray ranges = range_index_part(forest->ranges, tree.first_range, tree.n_ranges);
	const struct range *range = range_index_find(&ranges, elf_vaddr);
	uint32_t innermost = 0;

	if (!range)
		return NULL;
	for (; range; range = range_index_next(&ranges, range, elf_vaddr))
		innermost = MAX(innermost, range->value);
	return scope_forest_at(forest, innermost);
}

struct scope *scope_forest_caller(const struct scope_forest *forest, const struct scope *scope)
{
	return scope->caller ? scope_forest_at(forest, scope->caller - 1) : NULL;
}
