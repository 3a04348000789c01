#include "symbolizer/worker/scope_tree.h"

#include "symbolizer/worker/line_table.h"
#include "symbolizer/worker/range_index.h"

#include <dwarf.h>

enum {
	MAX_NESTING = 512,
};

struct scope_tree {
	GArray *scopes; /* in the order of their DIEs, so each after its caller */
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
static uint32_t add_scope(struct scope_tree *tree, Dwarf_Die *die, uint32_t caller)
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
static bool enter_die(struct scope_tree *tree, Dwarf_Die *die, uint32_t *caller)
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
static const uint8_t *add_children(struct scope_tree *tree, Dwarf_Die *parent, uint32_t caller,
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

struct scope_tree *scope_tree_new(Dwarf_Die *unit)
{
	struct scope_tree *tree = g_new(struct scope_tree, 1);

	tree->scopes = g_array_new(false, false, sizeof(struct scope));
	tree->ranges = range_index_new();
	add_children(tree, unit, 0, 0);
	range_index_seal(tree->ranges);
	return tree;
}

void scope_tree_free(struct scope_tree *tree)
{
	if (!tree)
		return;
	for (guint i = 0; i < tree->scopes->len; i++)
		g_free(g_array_index(tree->scopes, struct scope, i).function);
	g_array_unref(tree->scopes);
	g_array_unref(tree->ranges);
	g_free(tree);
}

size_t scope_tree_bytes(const struct scope_tree *tree)
{
	return tree->scopes->len * sizeof(struct scope) + tree->ranges->len * sizeof(struct range);
}

struct scope *scope_tree_at(const struct scope_tree *tree, size_t index)
{
	return index < tree->scopes->len ? &g_array_index(tree->scopes, struct scope, index) : NULL;
}

struct scope *scope_tree_find(const struct scope_tree *tree, uint64_t elf_vaddr)
{
	const struct range *range = range_index_find(tree->ranges, elf_vaddr);
	uint32_t innermost = 0;

	if (!range)
		return NULL;
	for (; range; range = range_index_next(tree->ranges, range, elf_vaddr))
		innermost = MAX(innermost, range->value);
	return &g_array_index(tree->scopes, struct scope, innermost);
}

struct scope *scope_tree_caller(const struct scope_tree *tree, const struct scope *scope)
{
	return scope->caller ? &g_array_index(tree->scopes, struct scope, scope->caller - 1) : NULL;
}
