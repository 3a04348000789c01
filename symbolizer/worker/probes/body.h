/*
 * All the code of one function, decoded, with the size of its frame at each instruction. Compilers
 * split functions, so a body has parts: the one that is called, and those that it jumps on to.
 */
#pragma once

#include "symbolizer/worker/cfi_section.h"
#include "symbolizer/worker/go/pclntab.h"
#include "symbolizer/worker/module.h"
#include "symbolizer/worker/probes/decoder.h"

enum {
	BODY_MAX_PARTS = 32,
};

/* What the bodies of one file are read with. */
struct body_reader {
	struct module_contents module;
	struct decoder *decoder;
	struct cfi_section cfi[2];
	GArray *described[2]; /* a range index of each */
};

struct body_part {
	uint64_t low_vaddr;
	uint64_t high_vaddr;
	guint first; /* of the body's instructions */
	guint count;
};

struct body {
	struct body_reader *reader;
	bool is_go;
	GArray *instructions; /* part after part */
	struct body_part parts[BODY_MAX_PARTS];
	size_t n_parts;
	char *refusal;
};

void body_reader_init(struct body_reader *reader, struct module *module, size_t max_inflated_bytes);
void body_reader_clear(struct body_reader *reader);

void body_init(struct body *body, struct body_reader *reader);
void body_clear(struct body *body);

/* Gives the reason why the function is not to be probed, unless it has one. Returns false. */
bool body_refuse(struct body *body, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* These fail by refusing. @cold_vaddr is a part that is known by its name, or 0. */
bool body_read(struct body *body, uint64_t elf_vaddr, uint64_t size, uint64_t cold_vaddr);
bool body_read_go(struct body *body, const struct go_function *function);

const struct body_part *body_find_part(const struct body *body, uint64_t elf_vaddr);

/* The instruction that starts at @elf_vaddr, or NULL. */
struct instruction *body_find(const struct body *body, uint64_t elf_vaddr);

static inline struct instruction *body_at(const struct body *body, guint index)
{
	return &g_array_index(body->instructions, struct instruction, index);
}

/* The length of the name before a suffix that marks a piece of a function; 0 for a whole one. */
size_t symbol_owner_length(const char *symbol);
