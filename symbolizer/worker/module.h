/* One binary with everything that names its code: its symbols, its debug files, their DWARF. */
#pragma once

#include "symbolizer/protocol.h"
#include "symbolizer/symbolizer.h"
#include "symbolizer/worker/debug_files.h"

struct module;

struct module_options {
	struct debug_search search;
	bool skip_dwarf;
	size_t memory_limit_bytes; /* of the whole worker */
};

struct module *module_open(int fd, const struct module_options *options, GError **error);
void module_free(struct module *module);

/* What a module has read. It all lasts as the module does. */
struct module_contents {
	struct elf_file *binary;
	struct function_table *functions;
	const struct elf_file *debug; /* these three may be NULL */
	struct debug_info *dwarf;
	const struct go_table *go;
};

struct module_contents module_contents(struct module *module);
const struct elf_file *module_binary(const struct module *module);
enum symbol_source module_source(const struct module *module);

/* The memory that it holds, roughly, not counting mapped files. */
size_t module_bytes(const struct module *module);

/* What is at @elf_vaddr, but for its instruction. That lasts until the next call. */
struct symbol module_find(struct module *module, uint64_t elf_vaddr, bool use_dwarf);

/* The same for data: the variable there stands in place of a function. */
struct symbol module_find_variable(struct module *module, uint64_t elf_vaddr);

/* Ends a batch: gives back the memory that is cheap to do without. */
void module_rest(struct module *module);

/* For a module that is here to stay. */
void module_digest(struct module *module);
