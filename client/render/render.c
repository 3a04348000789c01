#include "client/render/render.h"

#include "client/render/calls.h"
#include "client/render/csv.h"
#include "client/render/diff.h"
#include "client/render/overview.h"
#include "client/render/processes.h"
#include "client/render/text.h"
#include "daemon/profile/profile.h"

/* In ASCII, so that no name can steer a terminal that the output reaches. */
static void render_json(const json_t *report, const struct render_options *options G_GNUC_UNUSED,
			FILE *out)
{
	json_dumpf(report, out, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(6));
	fputc('\n', out);
}

static const struct render_format formats[] = {
	{"text", true, render_text, render_stacks_text, render_processes_text, render_diff_text,
	 render_calls_text, render_overview_text},
	{"json", false, render_json, render_json, render_json, render_json, render_json,
	 render_json},
	{"csv", false, render_csv, render_stacks_csv, render_processes_csv, render_diff_csv,
	 render_calls_csv},
};

const struct render_format *render_format_find(const char *name, GError **error)
{
	g_autoptr(GString) names = g_string_new(NULL);

	for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
		if (g_str_equal(formats[i].name, name))
			return &formats[i];
		g_string_append_printf(names, "%s%s", i ? ", " : "", formats[i].name);
	}
	g_set_error(error, PROFILE_ERROR, PROFILE_ERROR_INVALID,
		    "--format: '%s' is not available here; choose from %s", name, names->str);
	return NULL;
}
