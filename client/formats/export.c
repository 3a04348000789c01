/* The table of exporters, and the checks that they share. */
#include "client/formats/folded.h"
#include "client/formats/formats.h"
#include "client/formats/pprof.h"
#include "client/formats/saved.h"
#include "client/formats/speedscope.h"
#include "client/render/html/html.h"

static bool html_export(const struct profile *profile, const struct format_options *options,
			FILE *out, GError **error G_GNUC_UNUSED)
{
	html_write_profile(profile, options->report, out);
	return true;
}

static const struct exporter exporters[] = {
	{"folded", folded_export},
	{"html", html_export, .has_series = true, .has_report = true, .suffixes = {".html"}},
	{"pprof", pprof_export, .binary = true, .suffixes = {".pb.gz", ".pprof"}},
	{"profd", saved_export, .binary = true, .has_series = true, .suffixes = {".profd"}},
	{"speedscope", speedscope_export, .suffixes = {".speedscope.json"}},
};

bool weight_unit_parse(const char *text, enum weight_unit *unit, GError **error)
{
	if (g_str_equal(text, "us") || g_str_equal(text, "samples")) {
		*unit = g_str_equal(text, "us") ? WEIGHT_MICROSECONDS : WEIGHT_SAMPLES;
		return true;
	}
	g_set_error(error, PROFILE_ERROR, PROFILE_ERROR_INVALID,
		    "--weight: '%s' is not a unit; choose from us, samples", text);
	return false;
}

const struct exporter *exporter_find(const char *name, GError **error)
{
	g_autoptr(GString) names = g_string_new(NULL);

	for (size_t i = 0; i < G_N_ELEMENTS(exporters); i++) {
		if (g_str_equal(exporters[i].name, name))
			return &exporters[i];
		g_string_append_printf(names, "%s%s", i ? ", " : "", exporters[i].name);
	}
	g_set_error(error, PROFILE_ERROR, PROFILE_ERROR_INVALID,
		    "--format: '%s' is not available for an export; choose from %s", name,
		    names->str);
	return NULL;
}

const struct exporter *exporter_for_file(const char *file_name)
{
	for (size_t i = 0; file_name && i < G_N_ELEMENTS(exporters); i++) {
		for (const char *const *suffix = exporters[i].suffixes; *suffix; suffix++) {
			if (g_str_has_suffix(file_name, *suffix))
				return &exporters[i];
		}
	}
	return exporter_find("folded", NULL);
}

bool export_check_weight(const struct profile *profile, enum weight_unit unit, GError **error)
{
	const struct profile_info *info = profile_get_info(profile);
	uint32_t n_entries;
	const struct profile_entry *entries = profile_entries(profile, &n_entries);
	bool has_samples = n_entries == 0;

	for (uint32_t i = 0; i < n_entries; i++)
		has_samples |= entries[i].samples > 0;
	if (unit == WEIGHT_MICROSECONDS && info->counts_only) {
		g_set_error(error, PROFILE_ERROR, PROFILE_ERROR_INVALID,
			    "the profile has counts and no times; use --weight samples");
		return false;
	}
	if (unit == WEIGHT_SAMPLES && !has_samples) {
		g_set_error(error, PROFILE_ERROR, PROFILE_ERROR_INVALID,
			    "the profile has times and no samples; use --weight us");
		return false;
	}
	return true;
}

bool export_check_size(size_t plain_bytes, GError **error)
{
	if (plain_bytes > IMPORT_MAX_BYTES)
		g_set_error(error, PROFILE_ERROR, PROFILE_ERROR_INVALID,
			    "the profile is over %zu MiB, and could not be read back; export a "
			    "shorter period or fewer processes",
			    IMPORT_MAX_BYTES >> 20);
	return plain_bytes <= IMPORT_MAX_BYTES;
}
