#include "client/cli/errors.h"
#include "client/commands/commands.h"
#include "client/output/output.h"
#include "client/query/fleet_documents.h"
#include "client/query/query.h"
#include "client/render/fleet.h"
#include "client/render/html/html.h"
#include "client/source/next_commands.h"
#include "client/source/scope.h"
#include "daemon/summary/header.h"
#include "daemon/summary/timeline.h"

static const struct option_row output_rows[] = {
	{"format", "FORMAT",
	 "folded (the default): one line for each stack, as flame graphs take;\n"
	 "html: a flame graph and the report in one page (for -o *.html);\n"
	 "pprof: for go tool pprof (for -o *.pb.gz or *.pprof);\n"
	 "speedscope: for that viewer (for -o *.speedscope.json);\n"
	 "profd: everything, in one compressed file (for -o *.profd)"},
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

/* A page is read later, so the commands that it suggests name its period. */
static json_t *build_report(const struct source *source, const struct profile *profile,
			    const struct profile *whole)
{
	struct selection dated = source->selection;

	if (!source->input && !source->asked_private_daemon)
		dated.until_unix_ns = profile_get_info(profile)->until_unix_ns;

	json_t *report = html_build_report(
		profile, &(struct report_origin){&dated, whole,
						 source->hosts || header_is_saved_fleet(profile)});

	if (source->hosts)
		fleet_adapt_report(report, profile, source);
	next_commands_adapt(report, source);
	return report;
}

/* Other tools' formats have no place for them. */
static void warn_of_caveats(const json_t *hosts)
{
	g_autoptr(GPtrArray) caveats = fleet_list_caveats(hosts);

	for (guint i = 1; i < caveats->len; i += 2)
		notice("%s", (const char *)caveats->pdata[i]);
}

static bool export_run(const struct arguments *arguments, GError **error)
{
	const char *format = arguments_get(arguments, "format");
	const struct exporter *exporter =
		format ? exporter_find(format, error)
		       : exporter_for_file(arguments_get(arguments, "output"));

	if (!exporter)
		return blame_usage(error);

	g_autoptr(source_t) source = source_new(arguments, error);

	if (!source)
		return false;

	g_autoptr(output_t) output = output_new(arguments_get(arguments, "output"), error);

	if (!output)
		return false;
	if (exporter->binary && output_is_terminal(output))
		return fail_usage(error,
				  "the format %s is binary, and this is a terminal; add -o FILE",
				  exporter->name);

	if (exporter->has_series)
		source->selection.period_buckets = source->selection.recent_buckets =
			TIMELINE_BUCKETS;

	g_autoptr(profile_t) whole = NULL;
	g_autoptr(profile_t) profile = exporter->has_report ? query_pruned(source, &whole, error)
							    : query_profile(source, error);

	if (!profile)
		return false;

	json_auto_t *report = exporter->has_report ? build_report(source, profile, whole) : NULL;

	source->format.report = report;
	scope_record(profile, source);
	warn_of_caveats(source->hosts);

	FILE *out = output_begin(output, false, error);

	return out && exporter->write(profile, &source->format, out, error) &&
	       output_finish(output, error);
}

const struct command export_command = {
	.name = "export",
	.summary = "the profile in another tool's format, or as a file to keep",
	.usage = "Usage: profctl export WHO [WHEN] [OPTION...]\n"
		 "       profctl export [OPTION...] -- COMMAND [ARGUMENT...]\n"
		 "       profctl export --input FILE [OPTION...]\n"
		 "\n"
		 "Writes every stack with its time. \"profctl report --input\" reads the result "
		 "back.\n",
	.examples =
		"  profctl export --unit postgresql --around 03:12 --format profd -o spike.profd\n"
		"  profctl export --pid 4711 -o server.folded\n"
		"  profctl export --pid 4711 -o server.pb.gz && go tool pprof -top server.pb.gz\n"
		"  profctl export --all --state running | flamegraph.pl > cpu.svg\n"
		"  profctl export --freq 999 --weight samples -- ./benchmark\n",
	.groups = groups,
	.run = export_run,
};
