#include "client/cli/errors.h"
#include "client/commands/commands.h"
#include "client/output/presenter.h"
#include "client/query/query.h"

/* With the header and the totals, a screen. */
#define TEXT_ROWS 18
#define FINE_STATES (1U << STATE_SPINNING | 1U << STATE_WAITING)

static const struct option_row output_rows[] = {
	{"sort", "KEY",
	 "running (the default), busy, time, runnable, blocked, spinning,\n"
	 "waiting, samples or name"},
	{"top", "N|all", "how many processes are listed (as text, " G_STRINGIFY(TEXT_ROWS) ")"},
	{"format", "FORMAT", "text, json or csv"},
	{PRESENTER_NO_PAGER_ROW},
	{NULL},
};

static const struct option_group output_options = {"Output", output_rows};

static const struct option_group *const groups[] = {
	&source_who_options,
	&source_when_options,
	&source_file_options,
	&fleet_source_options,
	&output_options,
	&common_options,
	NULL,
};

static bool ps_run(const struct arguments *arguments, GError **error)
{
	struct presenter presenter;
	struct report_options options;

	if (!presenter_init(&presenter, arguments, error))
		return false;
	report_options_init(&options, presenter.format->abridged);
	if (!report_options_set(&options, "sort", arguments_get(arguments, "sort") ?: "running",
				error))
		return blame_usage(error);
	if (presenter.format->abridged)
		options.thread_limit = TEXT_ROWS;
	if (!arguments_get_limit(arguments, "top", &options.thread_limit, error))
		return false;

	g_autoptr(source_t) source = source_new_or_all(arguments, error);

	if (!source)
		return false;
	/* The daemon need not read stacks for this, unless a lock's loop is to be told from work.
	 */
	source->selection.totals_only = !(source->selection.states & FINE_STATES) &&
					options.sort != SORT_SPINNING &&
					options.sort != SORT_WAITING;

	g_autoptr(output_t) output = output_new(arguments_get(arguments, "output"), error);
	json_auto_t *list = output ? query_processes(source, &options, error) : NULL;

	return list &&
	       presenter_show(&presenter, presenter.format->render_processes, list, output, error);
}

const struct command ps_command = {
	.name = "ps",
	.summary = "which processes were busy in a period, living or not",
	.usage =
		"Usage: profctl ps [WHO] [WHEN] [OPTION...]\n"
		"\n"
		"Lists processes by the time that they used in the period; without WHO, all that "
		"you may see.\n"
		"A PID has a row for each process that had it, and for each program that one ran.\n"
		"With --fleet it ranks hosts instead.\n",
	.examples = "  profctl ps\n"
		    "  profctl ps --around 03:12\n"
		    "  profctl ps --unit postgresql --since 'yesterday 23:00' --until 01:00\n"
		    "  profctl ps --last 1h --sort runnable --format csv\n"
		    "  profctl ps --fleet https://clickhouse:8443 --unit nginx --last 1h\n",
	.groups = groups,
	.run = ps_run,
};
