#include "client/formats/saved.h"

#include "client/formats/gzip.h"
#include "daemon/profile/binary.h"

bool saved_export(const struct profile *profile, const struct format_options *options G_GNUC_UNUSED,
		  FILE *out, GError **error)
{
	g_autoptr(GBytes) plain = profile_to_binary(profile);

	if (!export_check_size(g_bytes_get_size(plain), error))
		return false;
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
