#include "daemon/summary/diff.h"

#include "client/baseline.h"
#include "client/commands/commands.h"
#include "client/presenter.h"
#include "client/scope.h"

#define TEXT_ROWS 8

static const struct option_row output_rows[] = {
	{"top", "N|all", "how many rows each table has (as text, " G_STRINGIFY(TEXT_ROWS) ")"},
	{"format", "FORMAT", "text, json or csv"},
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

static bool diff_run(const struct arguments *arguments, GError **error)
{
	struct presenter presenter;

	if (!presenter_init(&presenter, arguments, error))
		return false;

	struct diff_options options = {presenter.format->abridged ? TEXT_ROWS : DIFF_ALL_ROWS,
				       presenter.format->abridged};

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

	return presenter_show(&presenter, presenter.format->render_diff, diff, output, error);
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
		    "  profctl diff --base-input before.profd -- ./benchmark\n",
	.groups = groups,
	.run = diff_run,
};
