#include "daemon/summary/diff.h"

#include "client/baseline.h"
#include "client/commands/commands.h"
#include "client/errors.h"
#include "client/presenter.h"
#include "client/render/html/html.h"
#include "client/scope.h"
#include "daemon/summary/header.h"

#define TEXT_ROWS 8

static const struct option_row output_rows[] = {
	{"top", "N|all", "how many rows each table has (as text, " G_STRINGIFY(TEXT_ROWS) ")"},
	{"format", "FORMAT",
	 "text, json, csv, or html: a page with a differential flame graph\n(the default for -o "
	 "*.html)"},
	{"no-pager", NULL, "on a terminal, do not use $PAGER"},
	{NULL},
};

static const struct option_group output_options = {"Output", output_rows};

static const struct option_group *const groups[] = {
	&baseline_options,
	&source_who_options,
	&source_when_options,
	&source_file_options,
	&output_options,
	&common_options,
	NULL,
};

static bool wants_html(const struct arguments *arguments)
{
	const char *format = arguments_get(arguments, "format");

	return format ? g_str_equal(format, "html")
		      : g_str_has_suffix(arguments_get(arguments, "output") ?: "", ".html");
}

static bool choose_table_format(const struct arguments *arguments, struct presenter *presenter,
				struct diff_options *options, GError **error)
{
	g_autoptr(GError) cause = NULL;

	if (!presenter_init(presenter, arguments, &cause))
		return fail_usage(error, "%s, html", cause->message);
	options->abridged = presenter->format->abridged;
	options->row_limit = options->abridged ? TEXT_ROWS : DIFF_ALL_ROWS;
	return true;
}

static bool diff_run(const struct arguments *arguments, GError **error)
{
	bool html = wants_html(arguments);
	struct presenter presenter = {0};
	struct diff_options options = {HTML_DIFF_ROWS, .abridged = true};

	if (!html && !choose_table_format(arguments, &presenter, &options, error))
		return false;
	if (!arguments_get_limit(arguments, "top", &options.row_limit, error))
		return false;

	g_autoptr(source_t) source = source_new(arguments, error);
	g_autoptr(output_t) output =
		source ? output_new(arguments_get(arguments, "output"), error) : NULL;
	g_autoptr(profile_t) base = NULL;
	g_autoptr(profile_t) current = NULL;

	if (!output)
		return false;
	options.states = source->selection.states;
	source->selection.states = 0;
	if (!baseline_query(arguments, source, &base, &current, error) ||
	    !scope_share_states(base, current, &options.states, error))
		return false;

	json_auto_t *diff = diff_build(base, current, &options);

	header_put_pruning(diff, current, &(struct report_origin){&source->selection});
	if (!html)
		return presenter_show(&presenter, presenter.format->render_diff, diff, output,
				      error);

	FILE *out = output_begin(output, false, error);

	if (out)
		html_write_diff(base, current, diff, options.states, out);
	return out && output_finish(output, error);
}

const struct command diff_command = {
	.name = "diff",
	.summary = "what changed against an earlier period, another process or a file",
	.usage = "Usage: profctl diff WHO [WHEN] [BASE] [OPTION...]\n"
		 "       profctl diff --base-input FILE [OPTION...] -- COMMAND [ARGUMENT...]\n"
		 "       profctl diff --base-input FILE --input FILE [OPTION...]\n"
		 "\n"
		 "Shows the functions and call paths that grew or shrank, as rates, matched by "
		 "name.\n"
		 "A change that sampling alone could explain is marked as noise.\n",
	.examples = "  profctl diff --pid 4711 --base-last 10m\n"
		    "  profctl diff --unit postgresql --around 03:12 --base-since 02:00 "
		    "--base-until 03:00\n"
		    "  profctl diff --pid 4712 --base-pid 4711 --base-last 1h\n"
		    "  profctl diff --base-input before.profd -- ./benchmark\n"
		    "  profctl diff --pid 4711 --base-last 10m -o change.html\n",
	.groups = groups,
	.run = diff_run,
};
