/* Each test runs in a process and a directory of its own, where it builds the files it needs. */
#pragma once

#include "symbolizer/symbolizer.h"

#include <criterion/criterion.h>

#define SAMPLE FIXTURES "/sample.c"
#define LIBC "/usr/lib/x86_64-linux-gnu/libc.so.6"

/* What chain_at() gives for the sample's "probe": with DWARF, with symbols, with neither. */
#define FULL_CHAIN "innermost sample.c:103 < middle sample.c:202 < outer sample.c:302"
#define SYMBOL_ONLY "outer"
#define UNNAMED "?"

#define SCRATCH_SUITE(name) TestSuite(name, .init = scratch_enter, .fini = scratch_leave)

enum {
	UNPRIVILEGED_ID = 4242,
};

void scratch_enter(void);
void scratch_leave(void);

/* These skip the test. @tools are separated by spaces. */
void require_tools(const char *tools);
void require_root(void);

/* Runs a shell command, which has to succeed. */
void shell(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* The hexadecimal number that a command prints first. */
uint64_t shell_number(const char *format, ...) G_GNUC_PRINTF(1, 2);

uint64_t address_of(const char *path, const char *symbol);

/* A file, and a symbolizer whose only debug directory is ./debug, with ./cache for debuginfod. */
struct subject {
	struct symbolizer *symbolizer;
	struct symbolizer_file file;
	GPtrArray *results; /* strings, which last as long as the subject */
	struct symbol_batch *batch;
	struct code_layout *layout;
};

struct subject *subject_new(const char *path);
struct subject *subject_new_with(const char *path, struct symbolizer_options options);
void subject_free(struct subject *freed);

typedef struct subject subject;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(subject, subject_free)

/* Turns to another file, under a new ID, in the same worker. */
void subject_switch(struct subject *self, const char *path);

/* Each result lasts until the next call of its kind. NULL when the call fails. */
const struct symbol *symbol_at(struct subject *self, uint64_t elf_vaddr);
const struct code_layout *layout_of(struct subject *self);

/* The frames in the form of FULL_CHAIN, or "failed". */
const char *chain_at(struct subject *self, uint64_t elf_vaddr);

#define assert_chain(self, elf_vaddr, expected)                                             \
	do {                                                                                \
		const char *actual = chain_at(self, elf_vaddr);                             \
		cr_assert_str_eq(actual, expected, "\"%s\", not \"%s\"", actual, expected); \
	} while (0)

/* Builds the sample as ./app with @compiler and its flags, and returns the address of "probe". */
uint64_t build_sample(const char *compiler);
