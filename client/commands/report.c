#include "client/cli/errors.h"
#include "client/commands/commands.h"
#include "client/output/presenter.h"
#include "client/process/json_region.h"
#include "client/query/query.h"

/* Each is handed to report_options_set(). */
static const struct option_row table_rows[] = {
	{"section", "LIST",
	 "of findings, threads, timeline, stalls, modules, functions, details,\n"
	 "locks, paths, graph, index (the default); top-down, bottom-up,\n"
	 "flat, top, entries; or all"},
	{"brief", NULL, "the first screen alone"},
	{"threads", "N|all", "how many threads get their sections (as text, 5)"},
	{"group-by", "KEY", "thread, thread-name, process, comm, title, unit, service or all"},
	{"sort", "KEY",
	 "busy (the default), time, running, runnable, blocked, spinning,\n"
	 "waiting, samples or name"},
	{"percent-of", "WHOLE", "thread (the default) or process"},
	{"cutoff", "P[,C[,M]]",
	 "list rows above P percent, until they add up to C percent,\nbut at least M of them"},
	{NULL},
};

static const struct option_group table_options = {"Tables", table_rows};

static const struct option_group *const groups[] = {
	&source_who_options, &source_when_options, &source_file_options, &fleet_source_options,
	&table_options,	     &presenter_options,   &common_options,	 NULL,
};

static bool read_table_options(const struct arguments *arguments, struct report_options *options,
			       GError **error)
{
	for (const struct option_row *row = table_rows; row->name; row++) {
		const char *value = arguments_get(arguments, row->name);

		if (value && !report_options_set(options, row->name, value, error))
			return blame_usage(error);
	}
	return true;
}

static bool report_run(const struct arguments *arguments, GError **error)
{
	struct presenter presenter;
	struct report_options options;

	if (!presenter_init(&presenter, arguments, error))
		return false;
	report_options_init(&options, presenter.format->abridged);
	if (!read_table_options(arguments, &options, error))
		return false;

	g_autoptr(source_t) source = source_new(arguments, error);

	if (!source)
		return false;

	json_region_open();

	g_autoptr(output_t) output = output_new(arguments_get(arguments, "output"), error);
	/* Never freed: the process is about to end, and that would be a tenth of its work. */
	json_t *report = output ? query_report(source, &options, error) : NULL;

	return report &&
	       presenter_show(&presenter, presenter.format->render, report, output, error);
}

const struct command report_command = {
	.name = "report",
	.summary = "where the time went, per thread",
	.usage = "Usage: profctl report WHO [WHEN] [OPTION...]\n"
		 "       profctl report [OPTION...] -- COMMAND [ARGUMENT...]\n"
		 "       profctl report --input FILE [OPTION...]\n"
		 "\n"
		 "Shows where each thread ran and what it waited for: by module, function and call "
		 "path.\n"
		 "A COMMAND is sampled with its children until it exits, and its output goes to "
		 "stderr.\n",
	.examples =
		"  profctl report --pid 4711\n"
		"  profctl report --unit postgresql --last 5m --group-by title\n"
		"  profctl report --comm redis-server --duration 10s --freq 999 --section details\n"
		"  profctl report --all --since -2h --section timeline\n"
		"  profctl report --pid 4711 --state blocked --section paths\n"
		"  profctl report --format json -o build.json -- make -j4\n"
		"  profctl report --fleet https://clickhouse:8443 --unit nginx --last 1h\n",
	.groups = groups,
	.run = report_run,
};
