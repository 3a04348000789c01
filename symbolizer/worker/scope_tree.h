/* The functions of one compilation unit and the calls inlined into them, by address. */
#pragma once

#include <elfutils/libdw.h>
#include <glib.h>
#include <stdint.h>

struct scope {
	uint64_t die_offset;
	uint32_t caller; /* one more than the index of the scope it is inlined into; or 0 */
	uint32_t call_file;
	uint32_t call_line;

	/* For the tree's owner to fill in. The tree frees @function. */
	bool is_described;
	uint32_t decl_file;
	struct unit_lines *decl_lines; /* in which @decl_file counts */
	char *function;
};

struct scope_tree;

/* Keeps no reference to libdw's objects. */
struct scope_tree *scope_tree_new(Dwarf_Die *unit);
void scope_tree_free(struct scope_tree *tree);
size_t scope_tree_bytes(const struct scope_tree *tree);

/* NULL past the last. */
struct scope *scope_tree_at(const struct scope_tree *tree, size_t index);

/* The innermost scope at @elf_vaddr, and the one around a scope; NULL for none. */
struct scope *scope_tree_find(const struct scope_tree *tree, uint64_t elf_vaddr);
struct scope *scope_tree_caller(const struct scope_tree *tree, const struct scope *scope);

/* Adds the live code of @die to a range index, and tells whether it has any. */
bool die_index_ranges(Dwarf_Die *die, GArray *index, uint32_t value);
