#include "client/cli/errors.h"
#include "client/commands/commands.h"
#include "client/source/network.h"

static const struct option_row where_rows[] = {
	{"to", "URL", "ClickHouse's HTTP port; add ?database=NAME for another than profd"},
	{"credentials", "FILE", "holds USER:PASSWORD (default $PROFD_FLEET_CREDENTIALS)"},
	{"ca-file", "FILE",
	 "trust these authorities, and not the system's\n(default $PROFD_FLEET_CA_FILE)"},
	{"cluster", "NAME", "make the schema for the shards of this cluster"},
	{NULL},
};

static const struct option_row what_rows[] = {
	{"host", "NAME", "this host's name in the fleet (default its hostname)"},
	{"label", "NAME=VALUE", "stored with each window; it may be repeated", .repeats = true},
	{NULL},
};

/* Only one of these can be given. */
static const struct option_row mode_rows[] = {
	{"every", "TIME", "how often to send (default 1m)"},
	{"once", NULL, "send every finished window, and exit"},
	{"create-schema", NULL, "make the tables on that server, and exit"},
	{"print-schema", NULL, "print the SQL that makes them, and exit"},
	{NULL},
};

static const struct option_group where_options = {"Where", where_rows};
static const struct option_group what_options = {"What", what_rows};
static const struct option_group mode_options = {"How", mode_rows};
static const struct option_group *const groups[] = {&where_options, &what_options, &mode_options,
						    &common_options, NULL};

static bool check_labels(char *const *labels, GError **error)
{
	for (size_t i = 0; labels && labels[i]; i++) {
		int length = (int)strcspn(labels[i], "=");

		if (!g_utf8_validate(labels[i], -1, NULL))
			return fail_usage(error, "a --label is not valid UTF-8, so no glob would "
						 "match it; convert it");
		if (!length || !labels[i][length])
			return fail_usage(error,
					  "--label %s is not NAME=VALUE; write it like zone=a",
					  labels[i]);
		for (size_t j = 0; j < i; j++) {
			if (strncmp(labels[i], labels[j], length + 1) == 0)
				return fail_usage(error, "the label %.*s is given twice; keep one",
						  length, labels[i]);
		}
	}
	return true;
}

static bool check_mode(const struct arguments *arguments, GError **error)
{
	const char *mode = NULL;

	for (const struct option_row *row = mode_rows; row->name; row++) {
		if (!arguments_get(arguments, row->name))
			continue;
		if (mode)
			return fail_usage(error, "--%s and --%s exclude each other; keep one", mode,
					  row->name);
		mode = row->name;
	}
	if (arguments_get(arguments, "output") && !arguments_get(arguments, "print-schema"))
		return fail_usage(error, "push prints nothing for -o; leave it out");
	return true;
}

static bool push_start(const struct arguments *arguments, GError **error)
{
	if (arguments_get_command(arguments))
		return fail_usage(error, "push runs no command; use profctl report -- COMMAND");
	if (!arguments_get(arguments, "to"))
		return fail_usage(error, "push needs a server; give its URL with --to");
	if (!g_utf8_validate(arguments_get(arguments, "host") ?: g_get_host_name(), -1, NULL))
		return fail_usage(error, "the host's name is not valid UTF-8, so no glob would "
					 "match it; give another with --host");
	if (!check_mode(arguments, error) ||
	    !check_labels(arguments_get_all(arguments, "label"), error))
		return false;

	const struct network *network = network_require(error);

	return network && network->push(arguments, error);
}

const struct command push_command = {
	.name = "push",
	.summary = "send this host's history to ClickHouse, for a fleet's reports",
	.usage = "Usage: profctl push --to URL [OPTION...]\n"
		 "\n"
		 "Sends the daemon's finished windows to ClickHouse until it is stopped. It makes "
		 "the\n"
		 "tables, goes on from where the server's copy ends, and waits out any outage.\n"
		 "It is for root and the group profd. The unit profd-push runs it.\n",
	.examples =
		"  profctl push --to http://localhost:8123 --once\n"
		"  profctl push --to https://ch:8443 --credentials /etc/ch.secret --label zone=a\n"
		"  profctl push --to http://shard2:8123 --cluster profiles --create-schema\n",
	.groups = groups,
	.run = push_start,
};
