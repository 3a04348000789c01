#include "client/formats/saved.h"

#include "client/formats/gzip.h"
#include "client/formats/importing.h"
#include "daemon/profile/binary.h"

bool saved_export(const struct profile *profile, const struct format_options *options G_GNUC_UNUSED,
		  FILE *out, GError **error)
{
	if (!import_check_frames(profile, NULL) || !import_check_totals(profile, NULL))
		return IMPORT_FAIL(
			error,
			"the profile has over %d frames or 2^63 ns in all, and could not "
			"be read back; export a shorter period or fewer processes",
			IMPORT_MAX_FRAMES);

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
	g_autoptr(profile_t) profile = profile_from_binary(g_bytes_get_data(content, NULL),
							   g_bytes_get_size(content), error);

	if (!profile || !import_check_frames(profile, error) ||
	    !import_check_totals(profile, error))
		return NULL;
	return g_steal_pointer(&profile);
}
