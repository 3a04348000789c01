#include "symbolizer/worker/stowage.h"

#include <criterion/criterion.h>
#include <glib.h>

#define PIECE ((size_t)16 << 10)
#define SIZE (5 * PIECE + 100)

struct stowed {
	uint8_t *original;
	uint8_t *block;
	struct stowage *stowage;
};

/* No byte is zero, so a page that was given back and not restored shows. */
static struct stowed stow_random(size_t size)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(size);
	struct stowed self = {.original = g_malloc(size)};

	for (size_t i = 0; i < size; i++)
		self.original[i] = g_rand_int_range(random, 1, 256);
	self.block = g_memdup2(self.original, size);
	self.stowage = stowage_new(cursor_over(self.block, size));
	cr_assert(self.stowage);
	stowage_empty(self.stowage);
	return self;
}

static void stowed_clear(struct stowed *self)
{
	stowage_free(self->stowage);
	g_free(self->block);
	g_free(self->original);
}

static bool is_there(const struct stowed *self, size_t offset, size_t size)
{
	return memcmp(self->block + offset, self->original + offset, size) == 0;
}

static bool is_gone(const struct stowed *self, size_t piece)
{
	return self->block[piece * PIECE + PIECE / 2] == 0;
}

Test(stowage, restores_only_the_pieces_asked_for)
{
	struct stowed self = stow_random(SIZE);

	cr_assert(stowage_restore(self.stowage, 2 * PIECE - 1, 2));
	cr_assert(is_there(&self, PIECE, 2 * PIECE));
	cr_assert(is_gone(&self, 0) && is_gone(&self, 3));

	cr_assert(stowage_restore(self.stowage, 3 * PIECE, PIECE));
	cr_assert(is_there(&self, PIECE, 3 * PIECE));
	cr_assert(is_gone(&self, 4));
	stowed_clear(&self);
}

Test(stowage, can_be_emptied_again_and_again)
{
	struct stowed self = stow_random(SIZE);

	for (int round = 0; round < 3; round++) {
		cr_assert(is_gone(&self, 2));
		cr_assert(stowage_restore(self.stowage, 0, SIZE));
		cr_assert(is_there(&self, 0, SIZE));
		stowage_empty(self.stowage);
	}
	stowed_clear(&self);
}

/* Offsets and sizes come from the file. */
Test(stowage, ignores_what_lies_past_the_block)
{
	static const uint64_t outside[] = {SIZE, SIZE + 1, 6 * PIECE, UINT64_MAX};
	struct stowed self = stow_random(SIZE);

	for (size_t i = 0; i < G_N_ELEMENTS(outside); i++)
		cr_assert(stowage_restore(self.stowage, outside[i], SIZE_MAX));
	cr_assert(stowage_restore(self.stowage, PIECE + 1, 0));
	for (size_t piece = 0; piece < SIZE / PIECE; piece++)
		cr_assert(is_gone(&self, piece), "piece %zu", piece);

	cr_assert(stowage_restore(self.stowage, 4 * PIECE + 1, SIZE_MAX));
	cr_assert(is_there(&self, 4 * PIECE, SIZE - 4 * PIECE));
	cr_assert(is_gone(&self, 3));
	stowed_clear(&self);
}

Test(stowage, keeps_a_block_of_any_size)
{
	static const size_t sizes[] = {1, PIECE - 1, PIECE, PIECE + 1, 2 * PIECE};

	for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++) {
		struct stowed self = stow_random(sizes[i]);

		cr_assert(stowage_restore(self.stowage, 0, sizes[i]));
		cr_assert(is_there(&self, 0, sizes[i]), "%zu bytes", sizes[i]);
		stowed_clear(&self);
	}
}
