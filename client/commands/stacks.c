#include "client/cli/errors.h"
#include "client/commands/commands.h"
#include "client/output/presenter.h"
#include "client/query/query.h"

static const struct option_row when_rows[] = {
	{"at", "T",
	 "a moment of the past instead: 03:12:07.25, 'yesterday 23:00',\n"
	 "-90s, RFC 3339 or @EPOCH; local time unless a zone follows"},
	{"wait-for-stall", "TIME",
	 "wait for a stall at least this long, and show a moment inside it"},
	{"duration", "TIME", "with --wait-for-stall: give up after this long, with status 3"},
	{"last", "TIME", "the period over which findings weigh time (default 1s)"},
	{"input", "FILE", "the instant at which a profile was saved, or --at within it"},
	/* Without help, these are not listed. They are known so that refusing them can say why. */
	{"since", "T"},
	{"until", "T"},
	{"around", "T"},
	{NULL},
};

static const struct option_group when_options = {"When", when_rows};

static const struct option_group *const groups[] = {
	&source_who_options, &when_options, &presenter_options, &common_options, NULL,
};

static bool check_no_period(const struct arguments *arguments, GError **error)
{
	for (const struct option_row *row = when_rows; row->name; row++)
		if (!row->help && arguments_get(arguments, row->name))
			return fail_usage(
				error,
				"stacks shows one instant, so it has no --%s; give --at, or for a "
				"period use profctl report --section paths,locks",
				row->name);
	if (arguments_get(arguments, "duration") && !arguments_get(arguments, "wait-for-stall"))
		return fail_usage(error, "--duration means nothing alone; add --wait-for-stall");
	return true;
}

static bool stacks_run(const struct arguments *arguments, GError **error)
{
	struct presenter presenter;

	if (!presenter_init(&presenter, arguments, error) || !check_no_period(arguments, error))
		return false;
	if (arguments_get_command(arguments))
		return fail_usage(error, "stacks shows living threads, and cannot run a command; "
					 "start it, then give its --pid");

	g_autoptr(source_t) source = source_new(arguments, error);

	if (!source)
		return false;

	g_autoptr(output_t) output = output_new(arguments_get(arguments, "output"), error);
	json_auto_t *snapshot =
		output ? query_stacks(source, presenter.format->abridged, error) : NULL;

	return snapshot &&
	       presenter_show(&presenter, presenter.format->render_stacks, snapshot, output, error);
}

const struct command stacks_command = {
	.name = "stacks",
	.summary = "what every thread is doing at this instant, or did at another",
	.usage = "Usage: profctl stacks WHO [OPTION...]\n"
		 "\n"
		 "Shows each thread's stack and state, how long it has waited, what for and who "
		 "holds that.\n"
		 "Threads with the same stack are shown once. The target is not stopped.\n",
	.examples = "  profctl stacks --pid 4711\n"
		    "  profctl stacks --unit postgresql --state waiting\n"
		    "  profctl stacks --unit redis --at 03:12:07.25\n"
		    "  profctl stacks --pid 4711 --wait-for-stall 200ms --duration 10m\n"
		    "  profctl stacks --all --fail-on deadlock --format json -o stacks.json\n",
	.groups = groups,
	.run = stacks_run,
};
