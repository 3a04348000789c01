/*
 * The entries of .eh_frame (Linux Standard Base Core, "Exception Frames") and of .debug_frame
 * (DWARF 5, section 6.4.1): one frame description for each function, and the parts they share.
 */
#pragma once

#include "symbolizer/worker/elf_file.h"

struct cfi_section {
	struct cursor bytes;
	uint64_t elf_vaddr;
	uint8_t address_size;
	bool is_eh_frame;
	bool ends_at_terminator; /* found without a section header, so @bytes runs on past it */
};

/* A frame description, together with what it takes from its CIE. */
struct cfi_function {
	uint64_t low_vaddr;
	uint64_t high_vaddr;
	uint64_t code_alignment;
	uint64_t data_alignment;
	uint64_t return_column;
	uint8_t pointer_encoding;
	bool has_augmentation_data;
	bool is_signal_frame;
	struct cursor initial_instructions;
	struct cursor instructions;
};

/* Empty where the file has none. */
struct cfi_section cfi_section_eh_frame(const struct elf_file *file);
struct cfi_section cfi_section_debug_frame(struct elf_file *file, size_t max_inflated_bytes);

/* A range index of the functions, whose values are for cfi_section_read(). */
GArray *cfi_section_index(const struct cfi_section *section);

bool cfi_section_read(const struct cfi_section *section, uint64_t offset,
		      struct cfi_function *function);

/* Reads a pointer in one of the DW_EH_PE_ encodings. @cursor lies within @section. */
uint64_t cfi_section_pointer(const struct cfi_section *section, struct cursor *cursor,
			     uint8_t encoding);
