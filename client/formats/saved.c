#include "client/formats/saved.h"

#include "client/formats/gzip.h"
#include "daemon/profile/binary.h"

bool saved_export(const struct profile *profile, const struct format_options *options G_GNUC_UNUSED,
		  FILE *out, GError **error)
{
	g_autoptr(GBytes) plain = profile_to_binary(profile);

	if (g_bytes_get_size(plain) > IMPORT_MAX_BYTES) {
		g_set_error(error, PROFILE_ERROR, PROFILE_ERROR_INVALID,
			    "the profile is over %zu MiB, and could not be read back; export a "
			    "shorter period or fewer processes",
			    IMPORT_MAX_BYTES >> 20);
		return false;
	}
	gzip_write(plain, out);
	return true;
}

bool saved_recognise(GBytes *content)
{
	return profile_is_binary(g_bytes_get_data(content, NULL), g_bytes_get_size(content));
}

struct profile *saved_import(GBytes *content, const char *file_name G_GNUC_UNUSED,
			     const struct format_options *options G_GNUC_UNUSED,
			     char **warning G_GNUC_UNUSED, GError **error)
{
	return profile_from_binary(g_bytes_get_data(content, NULL), g_bytes_get_size(content),
				   error);
}
