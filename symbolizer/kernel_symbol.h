/* Reads the kernel's own description of an address, as printk's %pS gives it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct kernel_symbol {
	const char *name;
	const char *module; /* "kernel", "bpf" or a module's name */
	uint64_t offset;
};

/* Cuts up @text, "name+0xoffset/0xsize [module]". False if it is a bare address. */
bool kernel_symbol_parse(char *text, struct kernel_symbol *symbol);
