#include "client/formats/gzip.h"

#include "daemon/profile/profile.h"

#define ZLIB_CONST
#include <zlib.h>

#define CHUNK_BYTES 65536
#define GZIP_WINDOW_BITS (16 + MAX_WBITS)

/* RFC 1952, 2.3.1. */
bool gzip_recognise(GBytes *content)
{
	size_t size;
	const unsigned char *bytes = g_bytes_get_data(content, &size);

	return size >= 2 && bytes[0] == 0x1f && bytes[1] == 0x8b;
}

static bool inflate_all(z_stream *stream, GByteArray *plain, size_t max_bytes, GError **error)
{
	size_t n_compressed = stream->avail_in;
	int status = Z_OK;

	while (status == Z_OK && plain->len <= max_bytes) {
		g_byte_array_set_size(plain, plain->len + CHUNK_BYTES);
		stream->next_out = plain->data + plain->len - CHUNK_BYTES;
		stream->avail_out = CHUNK_BYTES;
		status = inflate(stream, Z_NO_FLUSH);
		g_byte_array_set_size(plain, plain->len - stream->avail_out);
		if (status == Z_STREAM_END && stream->avail_in > 0)
			status = inflateReset(stream);
	}
	if (plain->len > max_bytes) {
		g_set_error(
			error, PROFILE_ERROR, PROFILE_ERROR_INVALID,
			"it inflates to more than %zu MiB; split it, or export a shorter period",
			max_bytes >> 20);
		return false;
	}
	if (status != Z_STREAM_END)
		g_set_error(error, PROFILE_ERROR, PROFILE_ERROR_INVALID,
			    "the gzip data is damaged at byte %zu (%s); copy the file again",
			    n_compressed - stream->avail_in, stream->msg ?: "it ends too soon");
	return status == Z_STREAM_END;
}

GBytes *gzip_inflate(GBytes *compressed, size_t max_bytes, GError **error)
{
	g_autoptr(GByteArray) plain = g_byte_array_new();
	z_stream stream = {
		.next_in = g_bytes_get_data(compressed, NULL),
		.avail_in = g_bytes_get_size(compressed),
	};

	if (inflateInit2(&stream, GZIP_WINDOW_BITS) != Z_OK)
		g_error("zlib is out of memory");

	bool ok = inflate_all(&stream, plain, max_bytes, error);

	inflateEnd(&stream);
	return ok ? g_byte_array_free_to_bytes(g_steal_pointer(&plain)) : NULL;
}

void gzip_write(GBytes *plain, FILE *out)
{
	z_stream stream = {
		.next_in = g_bytes_get_data(plain, NULL),
		.avail_in = g_bytes_get_size(plain),
	};
	unsigned char chunk[CHUNK_BYTES];
	int status;

	if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS,
			 MAX_MEM_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
		g_error("zlib is out of memory");
	do {
		stream.next_out = chunk;
		stream.avail_out = sizeof(chunk);
		status = deflate(&stream, Z_FINISH);
		fwrite(chunk, 1, sizeof(chunk) - stream.avail_out, out);
	} while (status == Z_OK);
	deflateEnd(&stream);
}
