#include "symbolizer/worker/inflate.h"

#include <libdeflate.h>
#include <lzma.h>
#include <zstd.h>

/* libdeflate is more than twice as fast as zlib, given the whole of the input and the output. */
bool inflate_zlib(struct cursor input, void *output, size_t size)
{
	struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
	bool is_whole =
		inflater && libdeflate_zlib_decompress(inflater, input.next, input.left, output,
						       size, NULL) == LIBDEFLATE_SUCCESS;

	libdeflate_free_decompressor(inflater);
	return is_whole;
}

bool inflate_zstd(struct cursor input, void *output, size_t size)
{
	return ZSTD_decompress(output, size, input.next, input.left) == size;
}

GBytes *inflate_xz(struct cursor input, size_t max_size)
{
	/* Only the pages that are written to cost anything. */
	g_autofree uint8_t *output = g_try_malloc(max_size);
	uint64_t decoder_limit = UINT64_MAX; /* the process has its own */
	size_t n_read = 0;
	size_t n_written = 0;

	if (!output ||
	    lzma_stream_buffer_decode(&decoder_limit, 0, NULL, input.next, &n_read, input.left,
				      output, &n_written, max_size) != LZMA_OK)
		return NULL;
	return g_bytes_new_take(g_realloc(g_steal_pointer(&output), n_written), n_written);
}
