/* Tells a file's format from its content, and hands it to that importer. */
#include "client/formats/formats.h"

#include "client/formats/cpuprofile.h"
#include "client/formats/folded.h"
#include "client/formats/perf_import.h"
#include "client/formats/pprof.h"
#include "client/formats/saved.h"
#include "client/formats/speedscope.h"
#include "client/formats/trace_import.h"
#include "client/formats/unpack.h"
#include "client/formats/v8_log.h"
#include "client/formats/xray.h"

#include <string.h>

#define PERF_DATA_MAGIC "PERFILE2"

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
