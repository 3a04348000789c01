/* Names for kernel addresses: the kernel image, its modules and BPF programs. For one thread. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct kernel_symbols;

struct kernel_symbol {
	const char *name;
	const char *module; /* "kernel", "bpf" or a module's name */
	uint64_t start_addr;
};

/* Reads nothing until the first lookup. */
struct kernel_symbols *kernel_symbols_new(const char *proc_root);
void kernel_symbols_free(struct kernel_symbols *symbols);

/* Tells that code outside the image was loaded or unloaded: the next lookup there reads anew. */
void kernel_symbols_invalidate(struct kernel_symbols *symbols);

/*
 * False when no symbol is certain to cover @runtime_addr. The strings last until the next call on
 * @symbols.
 */
bool kernel_symbols_find(struct kernel_symbols *symbols, uint64_t runtime_addr,
			 struct kernel_symbol *symbol);

/* Whether the last read found every address hidden, as under kernel.kptr_restrict=2. */
bool kernel_symbols_hidden(const struct kernel_symbols *symbols);
