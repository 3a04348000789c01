/*
 * Finds the files that hold what was stripped from a binary. Anybody can give a binary any build ID
 * or debug link, so those only say where to look: a file found there must also fit the binary.
 */
#pragma once

#include "symbolizer/worker/elf_file.h"

struct debug_search {
	char *const *debug_dirs;
	const char *binary_path; /* in the target's root; "" when it has none */
	bool foreign_root;
};

/* Each returns NULL when there is none. */
struct elf_file *debug_files_find(const struct debug_search *search, const struct elf_file *binary);

/* MiniDebugInfo: a symbol table, compressed into @binary itself. */
struct elf_file *debug_files_unpack_mini(const struct elf_file *binary, size_t max_bytes);

/* Whether dwz has moved some of @debug's DWARF to a file shared with others; and that file. */
bool debug_files_needs_supplement(const struct elf_file *debug);
struct elf_file *debug_files_find_supplement(const struct debug_search *search,
					     const struct elf_file *debug);
