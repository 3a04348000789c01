#include "client/serve/serve.h"
#include "client/cli/errors.h"
#include "client/commands/commands.h"
#include "client/source/network.h"

static const struct option_row serve_rows[] = {
	{"listen", "ADDRESS",
	 "IP:PORT, [IPv6]:PORT, or a port on loopback (default " SERVE_DEFAULT_ADDRESS ")"},
	{"token-file", "FILE",
	 "holds the bearer token that every request must bring;\n"
	 "required on any address but loopback"},
	{NULL},
};

static const struct option_group serve_options = {"Options", serve_rows};
static const struct option_group *const groups[] = {&serve_options, &common_options, NULL};

static bool serve_start(const struct arguments *arguments, GError **error)
{
	if (arguments_get_command(arguments))
		return fail_usage(error, "serve runs no command; use profctl report -- COMMAND");
	if (arguments_get(arguments, "output"))
		return fail_usage(error, "serve writes no file; use profctl export -o FILE");

	const struct network *network = network_require(error);

	return network && network->serve(arguments, error);
}

const struct command serve_command = {
	.name = "serve",
	.summary = "profiles and metrics over HTTP, for pprof, Parca, Alloy and Prometheus",
	.usage =
		"Usage: profctl serve [--listen ADDRESS] [--token-file FILE]\n"
		"\n"
		"Answers /debug/pprof/profile?seconds=N and /metrics. The options of report that "
		"say\n"
		"who and when are query parameters. Whoever is let in sees all that you may see.\n",
	.examples = "  profctl serve\n"
		    "  go tool pprof 'http://" SERVE_DEFAULT_ADDRESS
		    "/debug/pprof/profile?seconds=10&unit=nginx'\n"
		    "  profctl serve --listen '[::]:6161' --token-file /etc/profd-serve.token\n",
	.groups = groups,
	.run = serve_start,
};
