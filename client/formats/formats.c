#include "client/formats/formats.h"

#include "client/formats/cpuprofile.h"
#include "client/formats/folded.h"
#include "client/formats/gzip.h"
#include "client/formats/perf_import.h"
#include "client/formats/pprof.h"
#include "client/formats/saved.h"
#include "client/formats/speedscope.h"
#include "client/formats/trace_import.h"
#include "client/formats/v8_log.h"
#include "client/formats/xray.h"
#include "client/render/html/html.h"

#include <string.h>

#define PERF_DATA_MAGIC "PERFILE2"
#define READ_BYTES ((size_t)64 << 10)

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

/* Tried in order. Folded stacks have no signature, so they come last. */
static const struct importer {
	const char *name;
	bool (*recognise)(GBytes *content);
	struct profile *(*read)(GBytes *content, const char *file_name,
				const struct format_options *options, char **warning,
				GError **error);
} importers[] = {
	{"saved profiles", saved_recognise, saved_import},
	{"pprof", pprof_recognise, pprof_import},
	{"speedscope", speedscope_recognise, speedscope_import},
	{".cpuprofile", cpuprofile_recognise, cpuprofile_import},
	{"Chrome trace JSON", trace_recognise, trace_import},
	{"node --prof logs", v8_log_recognise, v8_log_import},
	{"perf script text", perf_recognise, perf_import},
	{"folded stacks", folded_recognise, folded_import},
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

static char *list_importers(void)
{
	GString *names = g_string_new(NULL);

	for (size_t i = 0; i < G_N_ELEMENTS(importers); i++)
		g_string_append_printf(names, "%s%s", i ? ", " : "", importers[i].name);
	return g_string_free(names, false);
}

/* Any text passes for folded stacks, so text that fails at once may be of another format. */
static void doubt_folded(GError **error)
{
	if (!error || !g_str_has_prefix((*error)->message, "line 1: "))
		return;

	g_autofree char *names = list_importers();
	g_autoptr(GError) cause = g_steal_pointer(error);

	g_set_error(error, cause->domain, cause->code, "%s; profctl reads %s", cause->message,
		    names);
}

static void explain_unknown(GBytes *content, GError **error)
{
	g_autofree char *names = list_importers();
	g_auto(json_cursor) cursor = json_cursor_open(content);
	size_t size;
	const char *bytes = g_bytes_get_data(content, &size);

	if (json_recognise(content) && !json_cursor_skip(&cursor)) {
		json_cursor_finish(&cursor, error);
		return;
	}
	if (size >= strlen(PERF_DATA_MAGIC) &&
	    memcmp(bytes, PERF_DATA_MAGIC, strlen(PERF_DATA_MAGIC)) == 0) {
		g_set_error(error, PROFILE_ERROR, PROFILE_ERROR_INVALID,
			    "it is perf's binary data; run perf script -i FILE | profctl report "
			    "--input -");
		return;
	}
	g_set_error(error, PROFILE_ERROR, PROFILE_ERROR_INVALID,
		    "it is damaged or of an unknown format; profctl reads %s", names);
}

static const struct importer *find_importer(GBytes *content, GError **error)
{
	if (xray_binary_recognise(content) || xray_yaml_recognise(content)) {
		g_set_error(
			error, PROFILE_ERROR, PROFILE_ERROR_INVALID,
			"it is an XRay log, of calls and not samples; use profctl calls --input");
		return NULL;
	}
	for (size_t i = 0; i < G_N_ELEMENTS(importers); i++) {
		if (importers[i].recognise(content))
			return &importers[i];
	}
	explain_unknown(content, error);
	return NULL;
}

struct profile *profile_import(GBytes *content, const char *file_name,
			       const struct format_options *options, char **warning, GError **error)
{
	g_autoptr(GBytes) plain = import_unpack(content, error);
	const struct importer *importer = plain ? find_importer(plain, error) : NULL;
	struct profile *profile =
		importer ? importer->read(plain, file_name, options, warning, error) : NULL;

	if (!profile && importer && importer->read == folded_import)
		doubt_folded(error);
	if (!profile)
		g_prefix_error(error, "%s: ", file_name);
	return profile;
}
