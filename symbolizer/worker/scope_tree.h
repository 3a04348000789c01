/*
 * The functions of a compilation unit and the calls inlined into them, by address.
 *
 * The trees of a file grow in one forest of a few large blocks. Thousands of small ones, made
 * between libdw's own, would keep the pages around them from going back to the system.
 */
#pragma once

#include <elfutils/libdw.h>
#include <glib.h>
#include <stdint.h>

/* The forest's owner describes it: sets the flag, @function and the two of its declaration. */
struct scope {
	union {
		uint64_t die_offset;  /* until it is described */
		const char *function; /* from scope_forest_keep_name() */
	};
	uint32_t is_described : 1;
	uint32_t caller : 31; /* one more than the index of the scope it is inlined into; or 0 */
	uint32_t call_file;
	uint32_t call_line;
	uint32_t decl_file;
	struct unit_lines *decl_lines; /* in which @decl_file counts */
};

/* One unit's part of a forest. */
struct scope_tree {
	uint32_t first_scope;
	uint32_t n_scopes;
	uint32_t first_range;
	uint32_t n_ranges;
};

struct scope_forest;

struct scope_forest *scope_forest_new(void);
void scope_forest_free(struct scope_forest *forest);
size_t scope_forest_bytes(const struct scope_forest *forest);

/* Keeps no reference to libdw's objects. It may move the scopes of the other trees. */
struct scope_tree scope_forest_add(struct scope_forest *forest, Dwarf_Die *unit);

/* A copy of @name that lasts as the forest does; NULL for NULL. */
const char *scope_forest_keep_name(struct scope_forest *forest, const char *name);

struct scope *scope_forest_at(const struct scope_forest *forest, uint32_t index);

/* The innermost scope of @tree at @elf_vaddr, and the one around a scope; NULL for none. */
struct scope *scope_forest_find(const struct scope_forest *forest, struct scope_tree tree,
				uint64_t elf_vaddr);
struct scope *scope_forest_caller(const struct scope_forest *forest, const struct scope *scope);

/* Adds the live code of @die to a range index, and tells whether it has any. */
bool die_index_ranges(Dwarf_Die *die, GArray *index, uint32_t value);
