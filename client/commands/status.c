#include "client/cli/errors.h"
#include "client/commands/commands.h"
#include "client/output/output.h"
#include "client/remote/remote.h"
#include "client/status/formats.h"

static const struct option_row output_rows[] = {
	{"format", "FORMAT", "text, json, csv or prometheus"},
	{NULL},
};

static const struct option_group output_options = {"Options", output_rows};
static const struct option_group *const groups[] = {&output_options, &common_options, NULL};

static json_t *fetch_status(const char *socket_option, GError **error)
{
	g_autoptr(remote_t) remote = remote_connect(remote_choose_socket(socket_option), error);

	return remote ? remote_get_status(remote, error) : NULL;
}

static bool status_run(const struct arguments *arguments, GError **error)
{
	const char *format_name = arguments_get(arguments, "format");
	const struct status_format *format =
		status_format_find(format_name ? format_name : "text", error);

	if (!format)
		return false;
	if (arguments_get_command(arguments))
		return fail_usage(error, "status runs no command; use profctl report -- COMMAND");

	g_autoptr(output_t) output = output_new(arguments_get(arguments, "output"), error);
	json_auto_t *status =
		output ? fetch_status(arguments_get(arguments, "socket"), error) : NULL;
	FILE *out = status ? output_begin(output, false, error) : NULL;

	if (!out)
		return false;
	format->print(status, out);
	return output_finish(output, error);
}

const struct command status_command = {
	.name = "status",
	.summary = "the daemon's cost, losses and history",
	.usage = "Usage: profctl status [OPTION...]\n"
		 "\n"
		 "Shows what the daemon costs, how far back it can answer, and what it has lost.\n",
	.examples = "  profctl status\n"
		    "  profctl status --format json | jq .losses\n"
		    "  profctl status --format prometheus -o "
		    "/var/lib/prometheus/node-exporter/profd.prom\n",
	.groups = groups,
	.run = status_run,
};
