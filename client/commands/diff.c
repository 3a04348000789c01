#include "daemon/summary/diff/diff.h"

#include "client/cli/errors.h"
#include "client/commands/commands.h"
#include "client/output/presenter.h"
#include "client/query/baseline.h"
#include "client/query/fleet_documents.h"
#include "client/render/html/html.h"
#include "client/source/scope.h"
#include "daemon/profile/prune.h"
#include "daemon/summary/header.h"

#define TEXT_ROWS 8

static const struct option_row output_rows[] = {
	{"top", "N|all", "how many rows each table has (as text, " G_STRINGIFY(TEXT_ROWS) ")"},
	{"format", "FORMAT",
	 "text, json, csv, or html: a page with a differential flame graph\n"
	 "(the default for -o *.html)"},
	{PRESENTER_NO_PAGER_ROW},
	{NULL},
};

static const struct option_group output_options = {"Output", output_rows};

static const struct option_group *const groups[] = {
	&baseline_options,     &source_who_options, &source_when_options, &source_file_options,
	&fleet_source_options, &output_options,	    &common_options,	  NULL,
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

struct sides {
	struct profile *base, *current;
	struct profile *whole_base, *whole_current; /* NULL unless stacks were cut */
};

static void sides_clear(struct sides *sides)
{
	g_clear_pointer(&sides->base, profile_free);
	g_clear_pointer(&sides->current, profile_free);
	g_clear_pointer(&sides->whole_base, profile_free);
	g_clear_pointer(&sides->whole_current, profile_free);
}

/* A focus need match only one side: its function may be new, or gone. */
static bool sides_prune(struct sides *sides, const struct selection *selection, GError **error)
{
	if (!selection_prunes(selection))
		return true;
	sides->whole_base = sides->base;
	sides->whole_current = sides->current;
	sides->base = profile_prune(sides->whole_base, selection, NULL);
	sides->current = profile_prune(sides->whole_current, selection, sides->base ? NULL : error);
	if (!sides->base && !sides->current)
		return false;
	if (!sides->base)
		sides->base = profile_cut_stacks(sides->whole_base, selection);
	if (!sides->current)
		sides->current = profile_cut_stacks(sides->whole_current, selection);
	return true;
}

static bool sides_check_scale(const struct sides *sides, GError **error)
{
	return header_is_saved_fleet(sides->base) == header_is_saved_fleet(sides->current) ||
	       fail(error,
		    "a file saved from a fleet has the rates of all hosts together, and the other "
		    "side those of one; compare two such files, or use --fleet with --base-since");
}

/* Asks for whole stacks in every state. Narrows *@states to those that both sides have. */
static bool sides_query(struct sides *sides, const struct arguments *arguments,
			struct source *source, uint32_t *states, GError **error)
{
	struct selection *selection = &source->selection;
	char **focus = g_steal_pointer(&selection->focus),
	     **skip = g_steal_pointer(&selection->skip);

	*states = selection->states;
	/* The fleet's rates do not go by lives, and its idle time may be too much to add up. */
	if (!source->fleet.url)
		selection->states = 0;

	bool found = baseline_query(arguments, source, &sides->base, &sides->current, error);

	selection->focus = focus;
	selection->skip = skip;
	return found && sides_check_scale(sides, error) &&
	       scope_share_states(sides->base, sides->current, states, error) &&
	       sides_prune(sides, selection, error);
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
	__attribute__((cleanup(sides_clear))) struct sides sides = {0};

	if (!output || !sides_query(&sides, arguments, source, &options.states, error))
		return false;
	options.whole_base = sides.whole_base;
	options.whole_current = sides.whole_current;
	options.base_hosts_ns = fleet_covered_ns(source->base_hosts);
	options.current_hosts_ns = fleet_covered_ns(source->hosts);

	json_auto_t *diff = diff_build(sides.base, sides.current, &options);

	header_put_pruning(diff, sides.current, &(struct report_origin){&source->selection});
	if (source->base_hosts)
		json_object_set(json_object_get(diff, "base"), "fleet", source->base_hosts);
	if (source->hosts)
		json_object_set(json_object_get(diff, "current"), "fleet", source->hosts);
	if (!html)
		return presenter_show(&presenter, presenter.format->render_diff, diff, output,
				      error);

	FILE *out = output_begin(output, false, error);

	if (out)
		html_write_diff(sides.base, sides.current, diff, options.states, out);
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
		 "A change that sampling alone could explain is marked as noise.\n"
		 "With --fleet and --host, the base is by default the other hosts, and rates are "
		 "per host.\n",
	.examples = "  profctl diff --pid 4711 --base-last 10m\n"
		    "  profctl diff --unit postgresql --around 03:12 --base-since 02:00 "
		    "--base-until 03:00\n"
		    "  profctl diff --pid 4712 --base-pid 4711 --base-last 1h\n"
		    "  profctl diff --base-input before.profd -- ./benchmark\n"
		    "  profctl diff --pid 4711 --base-last 10m -o change.html\n"
		    "  profctl diff --fleet https://clickhouse:8443 --host web-7 --unit nginx\n",
	.groups = groups,
	.run = diff_run,
};
