/* Reads the symbols of an ELF file. Their names lie in the file, and last as it does. */
#pragma once

#include "symbolizer/worker/elf_file.h"

struct elf_symbol {
	const char *name;
	uint64_t elf_vaddr;
	uint64_t size;	    /* 0 when it is not stated */
	uint64_t end_vaddr; /* of its section */
	uint8_t binding;
	bool is_typed;	  /* as a function; else it is a bare label in code */
	bool is_ifunc;	  /* the code there only chooses the function of this name */
	bool is_obsolete; /* a version that is kept only for old programs */
	bool is_complete; /* from a table that lists local functions too */
};

/* These append to an array of struct elf_symbol, and tell whether there were any. */
bool elf_symbols_read_full(const struct elf_file *file, GArray *symbols);
bool elf_symbols_read_exports(const struct elf_file *file, GArray *symbols);

/* The variables of all the tables, where they have a size. */
void elf_symbols_read_variables(const struct elf_file *file, GArray *symbols);

struct got_slot {
	const char *name;	 /* of the function that it is bound to; or NULL, and... */
	uint64_t resolver_vaddr; /* ...an IFUNC resolver of this file fills it; or 0 */
};

/* Fills in the values of @slots, a table from addresses (uint64_t *) to struct got_slot. */
void elf_symbols_read_slots(const struct elf_file *file, GHashTable *slots);
