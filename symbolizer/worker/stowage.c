#include "symbolizer/worker/stowage.h"

#include "symbolizer/pages.h"
#include "symbolizer/worker/inflate.h"

#include <libdeflate.h>

enum {
	PIECE_BYTES = 16 << 10,
	FASTEST_LEVEL = 1,
};

struct piece {
	size_t offset; /* in the compressed bytes, like the next */
	size_t size;
	bool is_present;
};

struct stowage {
	struct cursor block;
	uint8_t *compressed;
	bool is_empty;
	size_t n_pieces;
	struct piece pieces[];
};

static struct cursor piece_contents(const struct stowage *stowage, size_t index)
{
	struct cursor rest = cursor_at(stowage->block, index * PIECE_BYTES);

	return cursor_split(&rest, MIN(rest.left, PIECE_BYTES));
}

static void stowage_compress(struct stowage *stowage, struct libdeflate_compressor *compressor)
{
	size_t room = libdeflate_zlib_compress_bound(compressor, PIECE_BYTES), end = 0;
	uint8_t *compressed = g_malloc_n(stowage->n_pieces, room);

	for (size_t i = 0; i < stowage->n_pieces; i++) {
		struct cursor contents = piece_contents(stowage, i);
		size_t size = libdeflate_zlib_compress(compressor, contents.next, contents.left,
						       compressed + end, room);

		stowage->pieces[i] = (struct piece){end, size, .is_present = true};
		end += size;
	}
	stowage->compressed = g_realloc(compressed, end);
}

struct stowage *stowage_new(struct cursor block)
{
	struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(FASTEST_LEVEL);
	size_t n_pieces = (block.left + PIECE_BYTES - 1) / PIECE_BYTES;

	if (!compressor)
		return NULL;

	struct stowage *stowage = g_malloc(sizeof(*stowage) + n_pieces * sizeof(struct piece));

	*stowage = (struct stowage){.block = block, .n_pieces = n_pieces};
	stowage_compress(stowage, compressor);
	libdeflate_free_compressor(compressor);
	return stowage;
}

void stowage_free(struct stowage *stowage)
{
	if (!stowage)
		return;
	g_free(stowage->compressed);
	g_free(stowage);
}

void stowage_empty(struct stowage *stowage)
{
	if (stowage->is_empty)
		return;
	pages_release(stowage->block.next, stowage->block.left);
	for (size_t i = 0; i < stowage->n_pieces; i++)
		stowage->pieces[i].is_present = false;
	stowage->is_empty = true;
}

bool stowage_restore(struct stowage *stowage, uint64_t offset, size_t size)
{
	uint64_t end = offset + MIN(size, cursor_at(stowage->block, offset).left);

	for (size_t i = offset / PIECE_BYTES; offset < end && i * PIECE_BYTES < end; i++) {
		struct piece *piece = &stowage->pieces[i];
		struct cursor contents = piece_contents(stowage, i);

		if (!piece->is_present &&
		    !inflate_zlib(cursor_over(stowage->compressed + piece->offset, piece->size),
				  (void *)contents.next, contents.left))
			return false;
		piece->is_present = true;
		stowage->is_empty = false;
	}
	return true;
}
