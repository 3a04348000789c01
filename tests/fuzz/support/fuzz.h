/*
 * What the fuzz targets share. A target is a file that defines fuzz_run() and fuzz_write_seeds(),
 * so the shape of its input is known in one place. Run with --seeds=DIRECTORY, it writes its seeds.
 */
#pragma once

#include "symbolizer/channel.h"

#include <stdio.h>

/* An input is two bytes that choose what is done with the rest. */
#define FUZZ_CHOICE_BYTES 2

void fuzz_run(unsigned int choices, struct cursor input);
void fuzz_write_seeds(const char *directory);

#define CHECK(condition) g_assert_true(condition)

/* One of @count alternatives, taken off @choices. */
static inline unsigned int choose(unsigned int *choices, unsigned int count)
{
	unsigned int choice = *choices % count;

	*choices /= count;
	return choice;
}

/* Inputs of several pieces have a mark between them, which a mutation leaves valid where a length
 * would not be. */
#define PIECE_MARK "\xfe|\xfd|"
struct cursor piece_take(struct cursor *input);
void piece_end(GByteArray *seed);

/* A copy of exactly that size, so that a read past its end is caught. */
GBytes *bytes_copy(struct cursor input);

static inline struct cursor bytes_cursor(GBytes *bytes)
{
	return cursor_over(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
}

static inline struct cursor array_cursor(const GByteArray *array)
{
	return cursor_over(array->data, array->len);
}

/* Fills @to with as much as @input has, then zeros. */
void take_padded(struct cursor *input, void *to, size_t size);

/* A file in memory that holds @content. */
int memory_file(struct cursor content);

/* Checks that the outcome of a parser is either a result or a message. */
void check_outcome(const void *result, const GError *error);

void seed_write(const char *directory, unsigned int choices, struct cursor content);

/* A file of samples/, or one of the small programs that the build makes of the unit tests'. */
GBytes *sample_read(const char *name);
GBytes *subject_read(const char *name);
#define SUBJECTS "rules", "exits", "dwarf4", "dwarf5", "debug_frame"

/* libFuzzer's interface. */
int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned int seed);
