#include "client/formats/unpack.h"

#include "client/formats/formats.h"
#include "client/formats/gzip.h"

#include <string.h>

#define READ_BYTES ((size_t)64 << 10)

GBytes *import_read_stream(FILE *stream)
{
	g_autoptr(GByteArray) content = g_byte_array_new();
	size_t size;

	do {
		size_t start = content->len;

		g_byte_array_set_size(content, start + READ_BYTES);
		size = fread(content->data + start, 1, READ_BYTES, stream);
		g_byte_array_set_size(content, start + size);
	} while (size == READ_BYTES && content->len <= IMPORT_MAX_BYTES);
	return ferror(stream) ? NULL : g_byte_array_free_to_bytes(g_steal_pointer(&content));
}

static GBytes *unwrap(GBytes *content, GError **error)
{
	if (g_bytes_get_size(content) > IMPORT_MAX_BYTES) {
		g_set_error(error, PROFILE_ERROR, PROFILE_ERROR_INVALID,
			    "it is larger than %zu MiB; split it, or export a shorter period",
			    IMPORT_MAX_BYTES >> 20);
		return NULL;
	}
	return gzip_recognise(content) ? gzip_inflate(content, IMPORT_MAX_BYTES, error)
				       : g_bytes_ref(content);
}

/* Windows PowerShell redirects output as UTF-16, with a byte-order mark. */
static GBytes *decode(GBytes *content, GError **error)
{
	size_t size;
	const char *bytes = g_bytes_get_data(content, &size);

	if (size < 2 || (memcmp(bytes, "\xff\xfe", 2) != 0 && memcmp(bytes, "\xfe\xff", 2) != 0))
		return g_bytes_ref(content);

	size_t n_read = 0, n_written;
	char *text = g_convert(bytes, (gssize)size, "UTF-8", "UTF-16", &n_read, &n_written, NULL);

	if (text && n_read == size)
		return g_bytes_new_take(text, n_written);
	g_free(text);
	g_set_error(error, PROFILE_ERROR, PROFILE_ERROR_INVALID,
		    "its UTF-16 is damaged at byte %zu; copy the file again", n_read);
	return NULL;
}

GBytes *import_unpack(GBytes *content, GError **error)
{
	g_autoptr(GBytes) inflated = unwrap(content, error);

	return inflated ? decode(inflated, error) : NULL;
}
